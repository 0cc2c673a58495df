#ifndef RANKWISE_LOOPS_H
#define RANKWISE_LOOPS_H

/* Each round of a loop is one multiplication and one addition in every lane. run returns the sum of the lanes, which
 * is lanes * rounds as long as a float holds rounds exactly. */
typedef struct {
    const char *name;
    int lanes;
    double (*run)(long rounds);
} known_loop;

enum { KNOWN_LOOPS_MAX = 8 };

/* Fills in the loops that this CPU can run, and returns their number. */
int known_loops(known_loop loops[KNOWN_LOOPS_MAX]);

static inline double run_known_loop(const known_loop *loop, long rounds) { return loop->run(rounds); }

#endif
