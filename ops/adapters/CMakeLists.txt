# The plug-ins for vendors' libraries. Each is built only where its library is found.
function(add_adapter name)
  add_library(${name}_adapter MODULE ${name}.cpp)
  target_include_directories(${name}_adapter PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_adapter PRIVATE consistency_plugin ${ARGN})
  set_target_properties(${name}_adapter PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CONSISTENCY_RESOURCES})
  add_dependencies(consistency_resources ${name}_adapter)
endfunction()

add_resources(python consistency_jax.py consistency_mxnet.py consistency_torch.py)

if(CONSISTENCY_ONEDNN)
  find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl_version.h)
  find_library(DNNL_LIBRARY dnnl)
  if(DNNL_INCLUDE_DIR AND DNNL_LIBRARY)
    file(STRINGS ${DNNL_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h is_version_2
      REGEX "define DNNL_VERSION_MAJOR 2")
  endif()
  if(is_version_2)
    add_adapter(onednn ${DNNL_LIBRARY})
    target_include_directories(onednn_adapter SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
  endif()
endif()

if(CONSISTENCY_CUDNN AND CONSISTENCY_HAS_NVCC)
  find_path(CUDNN_INCLUDE_DIR cudnn_ops.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY AND TARGET CUDA::cublas)
    add_adapter(cudnn ${CUDNN_LIBRARY} CUDA::cublas CUDA::cudart_static)
    target_include_directories(cudnn_adapter SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  endif()
endif()
