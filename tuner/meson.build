tuner_dependencies = [engine, messages]
foreach name : ['absl_status', 'absl_statusor', 'absl_strings']
  tuner_dependencies += dependency(name, static: true, include_type: 'system')
endforeach

# Its time goes to the driver and to the engine, so it is compiled for a quick build.
tuner_options = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []

# Debian has no static fmt, and the header-only form adds seconds to every file that includes it.
tuner_args = ['-UFMT_HEADER_ONLY']
fmt_library = static_library(
  'fmt',
  'store/fmt.cc',
  cpp_args: '-fkeep-inline-functions',
  dependencies: fmt,
  override_options: tuner_options,
)

# All but the command line, from the lowest layer up. The unit tests link it too.
tuner_library = static_library(
  'tuner',
  'store/counters_folder.cc',
  'store/files.cc',
  'store/install.cc',
  'store/json.cc',
  'store/profile_file.cc',
  'store/profile_words.cc',
  'store/sizes.cc',
  'store/trace_reader.cc',
  'store/tuning_lock.cc',
  'store/typed_text.cc',
  'store/window.cc',
  'store/wording.cc',
  'measure/baseline.cc',
  'measure/bench.cc',
  'measure/cases.cc',
  'measure/contest.cc',
  'measure/copier.cc',
  'measure/cuda.cc',
  'measure/file_bench.cc',
  'measure/first_copy.cc',
  'measure/gpu_testbed.cc',
  'measure/host_memory.cc',
  'measure/loops.cc',
  'measure/machine.cc',
  'measure/rig.cc',
  'measure/trial.cc',
  'search/bands.cc',
  'search/check.cc',
  'search/mix.cc',
  'search/race.cc',
  'search/record.cc',
  'search/score.cc',
  'search/search.cc',
  'search/space.cc',
  'search/tune.cc',
  'report/bench_table.cc',
  'report/check_table.cc',
  'report/closing_lines.cc',
  'report/page/bench_page.cc',
  'report/page/page.cc',
  'report/page/plot.cc',
  'report/page/profile_page.cc',
  'report/page/style.cc',
  'report/page/trace_page.cc',
  'report/perfetto.cc',
  'report/profile_table.cc',
  'report/text_table.cc',
  'report/trace_summary.cc',
  'doctor/checkup.cc',
  'doctor/direct_paths.cc',
  'doctor/elf.cc',
  'doctor/findings.cc',
  'doctor/host.cc',
  'doctor/loading.cc',
  cpp_args: tuner_args,
  dependencies: tuner_dependencies,
  link_with: fmt_library,
  override_options: tuner_options,
)
tuner = declare_dependency(dependencies: tuner_dependencies, link_with: tuner_library)

cmt = executable(
  'cmt',
  'commands/bench.cc',
  'commands/check.cc',
  'commands/child.cc',
  'commands/command_line.cc',
  'commands/counters.cc',
  'commands/doctor.cc',
  'commands/env.cc',
  'commands/launch.cc',
  'commands/main.cc',
  'commands/profile.cc',
  'commands/report.cc',
  'commands/run.cc',
  'commands/trace.cc',
  'commands/tune.cc',
  cpp_args: tuner_args,
  dependencies: [tuner, dependency('CLI11', include_type: 'system')],
  link_args: get_option('b_sanitize') == 'none' ? ['-static-libstdc++'] : [],
  override_options: tuner_options,
  install: true,
)
install_symlink('cmt-tuner', pointing_to: 'cmt', install_dir: get_option('bindir'))
