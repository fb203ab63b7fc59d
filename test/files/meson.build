# It names libcuda.so.1 and libcmt.so.1, and has no RPATH once installed.
executable(
  'copy_file',
  '../../examples/copy_file.c',
  include_directories: root_include,
  dependencies: cuda_headers,
  link_with: [libcmt, sim_library],
  install: true,
  install_dir: test_dir,
)

file_test_library = test_program + {
  'dependencies': [cuda_headers, system_libraries],
  'install_dir': test_dir / 'files',
}
shared_library('file_faults', 'faults.cc', kwargs: file_test_library)
if has_cufile
  shared_library('cufile', 'simulated_cufile.cc', soversion: 0, kwargs: file_test_library)
endif
