/* A library whose copies give a process many modules. */
int bench_filler(void);

int bench_filler(void)
{
    return 0;
}
