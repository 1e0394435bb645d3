pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTHON python3 REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support} fuzz/targets.c fuzz/words.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC gpusim_core PkgConfig::CMOCKA)

# Optimising the whole model again for each test's link would take most of the build.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(gpusim_core PRIVATE -ffat-lto-objects)
  target_link_options(test_support INTERFACE -fno-lto)
endif()

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

target_link_libraries(test_library PRIVATE gpusim_shared)
target_compile_definitions(test_library PRIVATE HEADERS="${PROJECT_SOURCE_DIR}/sim/include")
# The example is built here so that it keeps compiling.
add_executable(gather ../workloads/library/gather.c)
target_include_directories(gather PRIVATE ../sim/include)
target_link_libraries(gather PRIVATE gpusim_shared)

target_compile_definitions(test_fuzz PRIVATE SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds/")

# The reference GEMM's outside check. Nothing else may link OpenBLAS.
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
target_link_libraries(test_gemm_reference PRIVATE PkgConfig::OPENBLAS)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME ${name} COMMAND ${PYTHON} -B ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT GPUSIM=$<TARGET_FILE:gpusim>
                       SKIP_REGULAR_EXPRESSION "there are no real (traces|kernels)|there is no Slurm to test with")
endforeach()
set_property(TEST test_accuracy test_labs APPEND PROPERTY ENVIRONMENT GPUSIM_SANITIZE=${GPUSIM_SANITIZE})

# These mostly simulate much of what other tests simulate a little of.
foreach(name IN ITEMS accuracy attention cpu_workloads determinism docs exec explain gemm hardware llm
                      package plugins properties report sample tables values workloads)
  set_property(TEST test_${name} PROPERTY LABELS long)
endforeach()

# The slowest start first, so that none is left to run alone at the end.
set_tests_properties(test_labs test_docs test_package test_fuzz test_exec test_properties test_tables
                     PROPERTIES COST 100)

# Coverage-guided fuzzing needs clang; docs/testing.md has the commands.
add_library(fuzz_entry OBJECT fuzz/libfuzzer.c)
target_link_libraries(fuzz_entry PUBLIC test_support)
if(GPUSIM_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzz $<TARGET_OBJECTS:fuzz_entry>)
  target_link_libraries(fuzz PRIVATE test_support -fsanitize=fuzzer)
endif()

target_compile_definitions(test_lower
                           PRIVATE LOWERING_PTX="${CMAKE_CURRENT_SOURCE_DIR}/bench/lowering.ptx")
add_executable(list_ops bench/list_ops.c)
target_link_libraries(list_ops PRIVATE test_support)

# bench/cpu.py compiles these for its host. They are built here so that they keep compiling.
file(GLOB native CONFIGURE_DEPENDS bench/native/*.c)
add_executable(native ${native})

# A stand-in for NVIDIA's two libraries, which test_measure.py puts on the loader's path.
add_library(fake_driver SHARED fake_driver/driver.c)
target_include_directories(fake_driver PRIVATE ../sim)
target_compile_options(fake_driver PRIVATE -Wno-missing-prototypes)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                             LIBRARY_OUTPUT_DIRECTORY fake_driver)
add_custom_command(TARGET fake_driver POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                   libcuda.so.1 fake_driver/libnvidia-ml.so.1)

# gpusim compiles these when it loads them. They are built here for the warnings and for clang-tidy.
file(GLOB plugins CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/workloads/plugins/*.c
     ${PROJECT_SOURCE_DIR}/workloads/labs/*/*.c)
add_library(example_plugins OBJECT ${plugins})
target_include_directories(example_plugins PRIVATE ../sim/include)
