/* One frame of `gpubridge top`: for people, or as a line of JSON. */
#ifndef CLI_TOP_FRAME_H
#define CLI_TOP_FRAME_H

#include "table.h"
#include "view.h"

void frame_print(const view *seen, page *sheet);
void frame_print_json(const view *seen, FILE *out);

#endif
