/* Native code that Python calls, and that crashes. */
int parse_header(const volatile int *header);
int descend(const volatile int *outer);

int descend(const volatile int *outer) // NOLINT(misc-no-recursion): it is to overflow the stack
{
    const volatile int level = outer ? *outer + 1 : 1;
    return level ? descend(&level) + level : 0;
}

int parse_header(const volatile int *header)
{
    return *header + 1;
}
