foreach name : ['dummy', 'stub']
  shared_module(
    name + '-driver',
    name + '_driver.cc',
    exports,
    name_prefix: '',
    link_args: ['-Wl,-soname,libcuda.so.1', '-Wl,-Bsymbolic'],
    kwargs: fixture_options,
  )
endforeach

executable(
  'call-by-name',
  'call_by_name.cc',
  exports,
  link_with: shim_library,
  dependencies: system_libraries,
  kwargs: fixture_options,
)
