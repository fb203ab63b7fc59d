executable(
  'host_copies',
  'host_copies.cc',
  cpp_args: ['-fno-builtin', '-U_FORTIFY_SOURCE'],
  dependencies: [cuda_headers, system_libraries],
  link_with: [conformance_support, sim_library],
  kwargs: test_program + {'override_options': ['optimization=1']},
)
