has_cufile = cpp.has_header('cufile.h', dependencies: cuda_headers)
summary('cuFile route', has_cufile, bool_yn: true)

file_sources = files(
  'cufile_setup.cc',
  'descriptors.cc',
  'device.cc',
  'file.cc',
  'page_cache.cc',
  'staged_route.cc',
  has_cufile ? 'cufile_route.cc' : 'cufile_absent.cc',
)
file_api_sources = files('../api/call.cc', '../api/public_files.cc')

# Programs link through these. With the shim's folder on their search paths, -lcuda and the loader
# would give them the shim unasked.
foreach name : ['libcmt.so', 'libcmt.so.1']
  install_symlink(name, pointing_to: 'cmt/libcmt.so.1', install_dir: get_option('libdir'))
endforeach

up_to_prefix = '..'
foreach folder : get_option('libdir').split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach
configure_file(
  input: 'cmt.pc.in',
  output: 'cmt.pc',
  configuration: {
    'up_to_prefix': up_to_prefix,
    'includedir': get_option('includedir'),
    'libdir': get_option('libdir'),
    'version': meson.project_version(),
  },
  install_dir: get_option('libdir') / 'pkgconfig',
)
