/* Runs the kernel on the input from stdin and writes its output to stdout. A barrier switches work-items. */
#include <stdio.h>
#include <ucontext.h>

enum { GROUPS = 4, ITEMS = 64, BYTES = 16384, STACK = 65536 };

void run(const void *in, void *out, unsigned n, void *scratch);

static _Alignas(128) char in[BYTES], out[BYTES], scratch[1024], stacks[ITEMS][STACK];
static ucontext_t scheduler, items[ITEMS];
static unsigned group, item, finished;

unsigned native_group(void) { return group; }
unsigned native_item(void) { return item; }
void native_barrier(void) { swapcontext(&items[item], &scheduler); }

static void work_item(void) {
    run(in, out, 200, scratch);
    finished++;
}

int main(void) {
    if (fread(in, 1, BYTES, stdin) != BYTES) return 1;
    for (group = 0; group < GROUPS; group++) {
        for (item = 0; item < ITEMS; item++) {
            getcontext(&items[item]);
            items[item].uc_stack = (stack_t){.ss_sp = stacks[item], .ss_size = STACK};
            items[item].uc_link = &scheduler;
            makecontext(&items[item], work_item, 0);
        }
        for (finished = 0; finished < ITEMS;)
            for (item = 0; item < ITEMS; item++) swapcontext(&scheduler, &items[item]);
    }
    return fwrite(out, 1, BYTES, stdout) != BYTES;
}
