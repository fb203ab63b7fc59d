foreach name : ['dummy', 'stub']
  shared_module(
    name + '-driver',
    name + '_driver.cc',
    exports,
    name_prefix: '',
    link_args: ['-Wl,-soname,libcuda.so.1', '-Wl,-Bsymbolic'],
    kwargs: test_program,
  )
endforeach

executable(
  'call-by-name',
  'call_by_name.cc',
  exports,
  link_with: shim_library,
  dependencies: system_libraries,
  kwargs: test_program,
)

executable('step-through', 'step_through.cc', kwargs: conformance_program)
