/* Keeps fork from copying a library whose locks another thread holds, or that is half loaded. */
#ifndef RUNTIME_FORK_H
#define RUNTIME_FORK_H

/* Between these, a fork on another thread waits. They do not nest. */
void rt_delay_forks(void);
void rt_allow_forks(void);

#endif
