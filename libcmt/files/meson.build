has_cufile = cpp.has_header('cufile.h', dependencies: cuda_headers)
summary('cuFile route', has_cufile, bool_yn: true)

file_sources = files(
  'cufile_setup.cc',
  'descriptors.cc',
  'device.cc',
  'file.cc',
  'page_cache.cc',
  'plans.cc',
  'staged_route.cc',
  has_cufile ? 'cufile_route.cc' : 'cufile_absent.cc',
)
