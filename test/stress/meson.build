# Like the conformance programs, it finds the simulated driver by LD_LIBRARY_PATH.
executable(
  'stress',
  'copy.cc',
  'failures.cc',
  'injection.cc',
  'jobs.cc',
  'main.cc',
  'mirror.cc',
  'rig.cc',
  'schedules.cc',
  dependencies: engine,
  link_with: [conformance_support, sim_library],
  link_args: ['-Wl,--wrap=mmap64', '-Wl,--wrap=pthread_create'],
  kwargs: test_program,
)
