exports = custom_target(
  input: 'exports.txt',
  output: 'exports.inc',
  command: [python, files('generate_exports.py'), '@INPUT@', '@OUTPUT@'],
)

trail = files('trail.cc')

shim_library = shared_library(
  'cuda',
  exports,
  'hooks.cc',
  'jump_table.cc',
  'jumps_x86_64.S',
  'linear_copies.cc',
  'proc_address.cc',
  'requests.cc',
  trail,
  include_directories: root_include,
  dependencies: [cuda_headers, system_libraries],
  link_with: libcmt,
  link_args: [guest_link_args, '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  soversion: 1,
  install: true,
  install_dir: shim_dir,
  install_rpath: '$ORIGIN',
)

subdir('preload')
subdir('sim')
