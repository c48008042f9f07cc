/* `gpubridge --complete WORD...`: what the scripts in completion/ ask at each Tab. */
#ifndef CLI_COMPLETE_H
#define CLI_COMPLETE_H

/* argv[1] on are the command line's words, up to the one being typed, which may be empty. Prints a
 * line of three fields, with tabs between them, for each way to go on:
 *
 *     word     WORD  SUMMARY    the whole of that last word
 *     part     WORD  SUMMARY    more of it, which no space should follow
 *     files    START            any path, after the START that it has
 *     folders  START            any folder's path, likewise
 *
 * It never fails: what cannot be read or started gives no lines. */
void complete(int argc, char **argv);

#endif
