executable(
  'unit',
  'adapting.cc',
  'base.cc',
  'decide.cc',
  'engine.cc',
  'estimates.cc',
  'faults.cc',
  'file_plans.cc',
  'forecast.cc',
  'handout.cc',
  'host.cc',
  'lap.cc',
  'pipeline.cc',
  'standing_by.cc',
  'survey_ration.cc',
  'table.cc',
  'trail.cc',
  'workers.cc',
  trail,
  dependencies: [catch2, engine],
  link_with: sim_library,
  link_args: '-Wl,--wrap=syscall',
  kwargs: test_program,
)

if get_option('tuner')
  shared_module(
    'spoil-a-byte',
    'spoil_a_byte.cc',
    name_prefix: '',
    link_with: sim_library,
    kwargs: test_program,
  )
  subdir('tuner')
endif
