/* Runs another program to its end. */
#ifndef GPUSIM_BASE_PROCESS_H
#define GPUSIM_BASE_PROCESS_H

struct process {
    const char *const *words; /* the first is looked for on the PATH, and NULL ends them */
    int out, complaints;      /* descriptors for its standard output and error */
    const char *folder;       /* to run in; NULL for ours */
    char *const *environment; /* likewise */
};

/* Its input is empty. Gives 0 and fills `status` as waitpid does, or else gives an errno. */
int process_run(const struct process *process, int *status);

#endif
