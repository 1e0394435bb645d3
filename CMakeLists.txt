cmake_minimum_required(VERSION 3.16)
project(gpusim VERSION 0.1.0 DESCRIPTION "A fast GPU architecture simulator" LANGUAGES C)

option(GPUSIM_TESTS "Build the tests, which need cmocka" OFF)
option(GPUSIM_WERROR "Treat warnings as errors" OFF)
set(GPUSIM_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Without contraction, results are the same on hosts with and without fused multiply-add.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -ffp-contract=off)
# The command and the library share their objects.
add_compile_options(-fPIC -fno-semantic-interposition)
add_compile_definitions(_GNU_SOURCE GPUSIM_VERSION="${PROJECT_VERSION}")
add_link_options(-Wl,--build-id) # a sweep's results are keyed by it
if(GPUSIM_WERROR)
  add_compile_options(-Werror)
endif()
if(GPUSIM_SANITIZE)
  add_compile_options(-fsanitize=${GPUSIM_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${GPUSIM_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET yaml-0.1 sqlite3 libzstd liblzma jansson)

file(GLOB embedded CONFIGURE_DEPENDS sim/report/page/* configs/*.yaml workloads/*.cu workloads/ptx/*.ptx
     workloads/targets.csv workloads/cases/*.csv workloads/models/*.json
     workloads/labs/[0-9]*/*)
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded.c
          -P ${PROJECT_SOURCE_DIR}/sim/embed.cmake
  DEPENDS ${embedded} sim/store/schema.sql sim/include/gpusim_plugin.h sim/embed.cmake
  VERBATIM)
set_source_files_properties(embedded.c PROPERTIES COMPILE_OPTIONS -fno-lto) # it is assembly

# Cached kernel times are keyed by these sources. A kernel's own PTX is keyed apart.
set(GPUSIM_BUILD_ID "" CACHE STRING "Keeps cached kernel times across rebuilds, right or wrong")
file(GLOB_RECURSE model CONFIGURE_DEPENDS sim/*.c sim/*.h sim/*.def)
list(FILTER model EXCLUDE REGEX "/sim/(cli|cluster|cudart|library|measure|reference|report|runtime|store|study|workload/llm)/")
list(JOIN model "\n" model_lines)
file(GENERATE OUTPUT model_sources.txt CONTENT "${model_lines}\n")
add_custom_command(
  OUTPUT build_id.c
  COMMAND ${CMAKE_COMMAND} -DSOURCES=model_sources.txt -DID=${GPUSIM_BUILD_ID} -DOUTPUT=build_id.c
          -P ${PROJECT_SOURCE_DIR}/sim/build_id.cmake
  DEPENDS ${model} sim/build_id.cmake
  VERBATIM)

# Not part of the build, since it needs nvcc.
add_custom_target(ptx COMMAND ${PROJECT_SOURCE_DIR}/workloads/generate VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS sim/*.c)
file(GLOB cli_sources CONFIGURE_DEPENDS sim/cli/*.c)
file(GLOB library_sources CONFIGURE_DEPENDS sim/library/*.c)
file(GLOB stand_in_sources CONFIGURE_DEPENDS sim/cudart/*.c)
list(REMOVE_ITEM sources ${cli_sources} ${library_sources} ${stand_in_sources})
include(sim/cudart/libraries.cmake)
add_library(gpusim_core STATIC ${sources} embedded.c build_id.c stand_ins.c)
target_include_directories(gpusim_core PUBLIC sim sim/include)
target_compile_definitions(gpusim_core PRIVATE GPUSIM_BUILT_IN)
target_link_libraries(gpusim_core PUBLIC PkgConfig::LIBS Threads::Threads m ${CMAKE_DL_LIBS})

add_executable(gpusim ${cli_sources})
target_link_libraries(gpusim PRIVATE gpusim_core)

# The launcher builds only the command, so installing builds the rest.
include(GNUInstallDirs)
install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" --build \"${PROJECT_BINARY_DIR}\"
                              --target gpusim gpusim_shared man_page OUTPUT_QUIET)")
include(sim/library/package.cmake)

# The hot path crosses many small files, so inlining across them matters.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_inline_across_files)
if(can_inline_across_files AND NOT GPUSIM_SANITIZE)
  set_target_properties(gpusim gpusim_core gpusim_shared
                        PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  # The rest runs once and not for each instruction, so it is built the quick way.
  set(cold ${sources} ${cli_sources})
  list(FILTER cold INCLUDE REGEX "/sim/(config|ptx|stats|workload|store|report|run|runtime|study|measure|cli)/")
  set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O1;-fno-lto>")
endif()

if(GPUSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

install(TARGETS gpusim)
install(DIRECTORY configs workloads DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusim)
install(FILES traces/trace.bin DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusim/traces)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN generate EXCLUDE)
# The docs link to these. The built-in policies are examples for plug-ins.
install(DIRECTORY sim/include DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusim/sim)
install(DIRECTORY sim/plugin/warps sim/plugin/blocks sim/plugin/caches sim/plugin/prefetchers
        DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusim/sim/plugin)
foreach(folder configs workloads sim)
  file(RELATIVE_PATH way ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/gpusim/${folder})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK ${way} ${PROJECT_BINARY_DIR}/links/${folder} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${folder} TYPE DOC)
endforeach()

add_custom_command(OUTPUT gpusim.1 COMMAND gpusim help --man > gpusim.1 DEPENDS gpusim)
add_custom_target(man_page DEPENDS gpusim.1)
install(FILES ${PROJECT_BINARY_DIR}/gpusim.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completions/gpusim.bash RENAME gpusim
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completions/gpusim.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
foreach(folder site-functions vendor-completions) # Debian's zsh reads only the second under /usr
  install(FILES completions/gpusim.zsh RENAME _gpusim DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "gpusim maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
