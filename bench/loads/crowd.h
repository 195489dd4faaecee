/* Threads that stand for the rest of a service. */
#ifndef BENCH_CROWD_H
#define BENCH_CROWD_H

/* Starts `count` threads that live until the process ends. By `kind`, each of them
 *   idle:  sleeps;
 *   pool:  works briefly, then waits 10 to 29 ms, again and again;
 *   mixed: is like those of a pool, but spends 30% of its time in lesser_wait();
 *   mutex: waits for one mutex, which the caller then holds;
 *   chain: holds a mutex, and waits for that of the thread before it. */
void start_crowd(const char *kind, int count);

/* The percentage of their time that mixed threads have spent in lesser_wait(), by the clock. */
double lesser_wait_percent(void);

#endif
