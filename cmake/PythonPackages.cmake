# Sets `directory` to where Python_EXECUTABLE has a package, or to nothing. It is not imported.
function(find_python_package package directory)
  if(Python_FOUND)
    execute_process(OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util; print(importlib.util.find_spec('${package}').submodule_search_locations[0])")
  endif()
  set(${directory} "${found}" PARENT_SCOPE)
endfunction()
