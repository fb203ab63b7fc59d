copies = static_library(
  'copies',
  'copies.cc',
  dependencies: cuda_headers,
  override_options: ['optimization=0'],
)

# The second has a DT_RPATH that leads to the simulated driver, and so past the shim.
foreach name, rpath : {'copies': '', 'copies-with-rpath': '$ORIGIN/../..' / shim_dir / 'sim'}
  executable(
    name,
    link_whole: copies,
    link_with: sim_library,
    dependencies: system_libraries,
    link_args: '-Wl,--disable-new-dtags',
    install: true,
    install_dir: test_dir,
    install_rpath: rpath,
  )
endforeach
