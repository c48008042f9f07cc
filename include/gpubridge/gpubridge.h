/* The whole of libgpubridge's application interface. */
#ifndef GPUBRIDGE_GPUBRIDGE_H
#define GPUBRIDGE_GPUBRIDGE_H

#include <gpubridge/actor.h>
#include <gpubridge/actor_batch.h>
#include <gpubridge/buffer.h>
#include <gpubridge/common.h>
#include <gpubridge/compile.h>
#include <gpubridge/describe.h>
#include <gpubridge/device.h>
#include <gpubridge/event.h>
#include <gpubridge/explain.h>
#include <gpubridge/handler.h>
#include <gpubridge/interop.h>
#include <gpubridge/interrupt.h>
#include <gpubridge/keep_warm.h>
#include <gpubridge/kernel.h>
#include <gpubridge/launch.h>
#include <gpubridge/ledger.h>
#include <gpubridge/load.h>
#include <gpubridge/log.h>
#include <gpubridge/mapping.h>
#include <gpubridge/metrics.h>
#include <gpubridge/monitor.h>
#include <gpubridge/pipeline.h>
#include <gpubridge/plan.h>
#include <gpubridge/policy.h>
#include <gpubridge/ring.h>
#include <gpubridge/runtime.h>
#include <gpubridge/sequence.h>
#include <gpubridge/split.h>
#include <gpubridge/stall.h>
#include <gpubridge/status.h>
#include <gpubridge/tenant.h>
#include <gpubridge/trace.h>
#include <gpubridge/tune.h>

#endif
