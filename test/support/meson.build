copies = static_library('copies', 'copies.cc', dependencies: cuda_headers, kwargs: test_build)

# The second has a DT_RPATH that leads to the simulated driver, and so past the shim.
foreach name, rpath : {'copies': '', 'copies-with-rpath': '$ORIGIN/../..' / shim_dir / 'sim'}
  executable(
    name,
    link_whole: copies,
    link_with: sim_library,
    dependencies: system_libraries,
    link_args: '-Wl,--disable-new-dtags',
    install_rpath: rpath,
    kwargs: test_program,
  )
endforeach
