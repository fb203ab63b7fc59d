# Test programs are installed beside the product, so that pytest needs one folder and no compiler.
test_dir = get_option('libexecdir') / 'cmt-test'

# Their time goes into libcmt and memcpy, so a quicker build costs nothing.
test_build = {'include_directories': root_include, 'override_options': ['optimization=0']}
test_program = test_build + {'install': true, 'install_dir': test_dir}

catch2 = dependency('catch2-with-main', required: false)
if not catch2.found() or catch2.version().version_compare('<3')
  catch2 = dependency('catch2')
  catch2 = declare_dependency(
    dependencies: catch2,
    link_with: static_library(
      'catch2_main',
      'support/catch2_main.cc',
      dependencies: catch2,
      override_options: ['optimization=0'],
    ),
  )
endif

subdir('unit')
subdir('conformance')
subdir('shim')
subdir('preload')
subdir('stress')
subdir('files')
subdir('support')
