/* Checks one step against what its client has, and gives it to the runtime. */
#ifndef CLUSTER_LAUNCH_SERVER_SUBMIT_H
#define CLUSTER_LAUNCH_SERVER_SUBMIT_H

#include "launch/server/job.h"

/* `asked` is the job's next step, and `steps[step_count]` gets its event unless it has already gone
 * well. A step that is refused changes nothing. */
gb_status gbc_submit_step(gbc_workspace *space, gbc_job *job, const gbc_step *asked);

#endif
