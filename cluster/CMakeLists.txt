# libgpubridge-cluster, which sees only the public headers. Each folder includes only those above it.
pkg_check_modules(NATS IMPORTED_TARGET GLOBAL libnats>=3.4)
pkg_check_modules(CJSON QUIET IMPORTED_TARGET GLOBAL libcjson)
pkg_check_modules(SSL QUIET IMPORTED_TARGET GLOBAL libssl libcrypto)
if(NOT NATS_FOUND OR NOT CJSON_FOUND OR NOT SSL_FOUND)
  message(STATUS "Skipping the cluster library: it needs libnats-dev, libssl-dev and libcjson-dev")
  return()
endif()

# An object library, so that tests can reach its parts.
add_library(gpubridge_cluster_objects OBJECT)
gpubridge_target_defaults(gpubridge_cluster_objects)
target_include_directories(gpubridge_cluster_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(gpubridge_cluster_objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(gpubridge_cluster_objects
  PUBLIC PkgConfig::NATS PkgConfig::CJSON PkgConfig::SSL Threads::Threads m)

# gpubridge_add_cluster_part(FOLDER sources...)
function(gpubridge_add_cluster_part folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  target_sources(gpubridge_cluster_objects PRIVATE ${ARGN})
endfunction()

gpubridge_add_cluster_part(common names.c os.c wire.c)
gpubridge_add_cluster_part(link
  cluster.c connection.c handshake.c login.c servers.c store.c subscription.c)
gpubridge_add_cluster_part(roster announcement.c connect.c listing.c roster.c)
gpubridge_add_cluster_part(launch protocol.c step.c)
gpubridge_add_cluster_part(launch/client answers.c backend.c catalog.c errand.c fleet.c keeper.c mirror.c
  profile.c queue.c sending.c session.c)
gpubridge_add_cluster_part(launch/server
  claims.c client.c holdings.c job.c mover.c offer.c requests.c server.c service.c submit.c)
gpubridge_embed(gpubridge_cluster_objects gbc_mover_source launch/server/mover.cl)
gpubridge_add_cluster_part(actor batch.c directory.c layout.c type.c)
gpubridge_add_cluster_part(actor/send actors.c answer.c asks.c callbacks.c calls.c keeper.c outbox.c
  publisher.c wait.c)
gpubridge_add_cluster_part(actor/host
  admit.c apply.c checkpoint.c feed.c host.c ids.c outputs.c pack.c senders.c)
gpubridge_add_cluster_part(actor/shard
  checkpoint.c claim.c engine.c errand.c feed.c keeper.c offer.c outbox.c peers.c purge.c record.c
  service.c)
gpubridge_add_cluster_part(worker crash.c lease.c worker.c)

add_library(gpubridge_cluster SHARED)
gpubridge_target_defaults(gpubridge_cluster)
target_link_libraries(gpubridge_cluster PRIVATE gpubridge_cluster_objects PUBLIC gpubridge)
# libnats has threads and thread-local destructors that outlast every connection.
target_link_options(gpubridge_cluster PRIVATE LINKER:-z,nodelete)
set_target_properties(gpubridge_cluster PROPERTIES OUTPUT_NAME gpubridge-cluster EXPORT_NAME cluster
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(gpubridge::cluster ALIAS gpubridge_cluster)
