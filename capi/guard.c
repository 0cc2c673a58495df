#include "guard.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

extern void releaseHandle(rw_handle handle);

/* ---- fork: Go's threads do not survive it, so a child would hang in the runtime ---- */

static volatile int forked;

static void note_fork(void) { forked = 1; }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

int guard_refuses(rw_reply *reply) {
    *reply = (rw_reply){0};
    if (forked)
        reply->json = strdup("{\"kind\": \"runtime\", \"rank\": 0, \"shared\": true, \"message\": "
                             "\"rankwise cannot be used in a process made by fork after it was loaded; "
                             "use the spawn or forkserver start method of multiprocessing\"}");
    return forked;
}

/* ---- signals: Go turns a fault into a panic only while its own handlers are installed ---- */

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
enum { N_FAULTS = sizeof faults / sizeof *faults };

static struct sigaction of_go[N_FAULTS], of_host[N_FAULTS];
static _Atomic int saved;
static int borrowers;
static pthread_mutex_t handlers = PTHREAD_MUTEX_INITIALIZER;

void guard_save_handlers(void) {
    for (int i = 0; i < N_FAULTS; i++)
        sigaction(faults[i], NULL, &of_go[i]);
    saved = 1;
}

static int installed_is_of_go(int i) {
    struct sigaction installed;
    sigaction(faults[i], NULL, &installed);
    return installed.sa_sigaction == of_go[i].sa_sigaction;
}

/* Where the host has since installed its own (faulthandler, UCX), Go's are put
 * back for as long as any call runs. Returns whether they must be given back. */
static int borrow_handlers(void) {
    pthread_mutex_lock(&handlers);
    int borrowed = borrowers > 0 || (saved && !installed_is_of_go(0));
    if (borrowed && borrowers++ == 0)
        for (int i = 0; i < N_FAULTS; i++)
            sigaction(faults[i], &of_go[i], &of_host[i]);
    pthread_mutex_unlock(&handlers);
    return borrowed;
}

static void give_back_handlers(void) {
    pthread_mutex_lock(&handlers);
    if (--borrowers == 0)
        for (int i = 0; i < N_FAULTS; i++)
            if (installed_is_of_go(i))
                sigaction(faults[i], &of_host[i], NULL);
    pthread_mutex_unlock(&handlers);
}

void guard_handlers_on_stack(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN && !(action.sa_flags & SA_ONSTACK)) {
            action.sa_flags |= SA_ONSTACK;
            sigaction(number, &action, NULL);
        }
    }
}

/* ---- entry ---- */

int guard_run(int (*in_go)(rw_request *, rw_reply *), const rw_request *request, rw_reply *reply) {
    static const rw_request empty;
    if (guard_refuses(reply))
        return RW_FAILED;
    int borrowed = borrow_handlers();
    int status = in_go((rw_request *)(request ? request : &empty), reply);
    if (borrowed)
        give_back_handlers();
    return status;
}

int request_interrupted(const rw_request *request) {
    return request->interrupted && request->interrupted(request->user);
}

int request_may_call(const rw_request *request, uint64_t thread) {
    return !request->host || !request->host->may_call || request->host->may_call(request->user, thread);
}

int request_stalled(const rw_request *request, const char *operation, const char *words) {
    if (!request->host || !request->host->stalled)
        return 0;
    request->host->stalled(request->user, operation, words);
    return 1;
}

void request_progress(const rw_request *request, int64_t done, int64_t total) {
    if (request->progress)
        request->progress(request->user, done, total);
}

void rw_release(rw_handle handle) {
    if (handle && !forked)
        releaseHandle(handle);
}

void rw_reply_free(rw_reply *reply) {
    for (size_t i = 0; i < reply->n_buffers; i++)
        rw_release(reply->buffers[i].owner);
    for (size_t i = 0; i < reply->n_batches; i++) {
        rw_batch batch = reply->batches[i];
        if (batch.schema->release)
            batch.schema->release(batch.schema);
        if (batch.array->release)
            batch.array->release(batch.array);
        free(batch.schema);
        free(batch.array);
    }
    free(reply->json);
    free(reply->buffers);
    free(reply->batches);
    *reply = (rw_reply){0};
}
