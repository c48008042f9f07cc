gpubridge_add_part(policy change.c field.c format.c keys.c lookup.c outline.c plugins.c policy.c
  read.c scalar.c selector.c tenants.c)
target_link_libraries(gpubridge_policy PRIVATE ${yaml_libraries})
