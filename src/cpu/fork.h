/* Keeps fork from copying a library whose locks another thread holds, or that is half loaded. */
#ifndef CPU_FORK_H
#define CPU_FORK_H

/* Between these, a fork on another thread waits. They do not nest. */
void cpu_delay_forks(void);
void cpu_allow_forks(void);

#endif
