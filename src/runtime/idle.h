/* The parts of a call's workspace that hold nothing while one of its host routines runs. A routine
 * that is about to need much memory of its own can give their pages back to the system. */
#ifndef RUNTIME_IDLE_H
#define RUNTIME_IDLE_H

#include <stdint.h>

/* The program notes them before the routine, and forgets them after it. Each thread has its own. */
void rt_note_idle(void *memory, int64_t bytes);
void rt_forget_idle(void);
/* It also gives back the heap's free pages. */
void rt_release_idle(void);

#endif
