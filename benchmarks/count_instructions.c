/* A QEMU plug-in: print how many guest instructions have run each time that an aarch64 program writes to stdout.
 * Debian ships no qemu-plugin.h, so the few functions that it uses are declared here. */
#include <stdint.h>
#include <stdio.h>

typedef uint64_t plugin_id;
typedef void on_syscall(plugin_id, unsigned, int64_t, uint64_t);

extern size_t qemu_plugin_tb_n_insns(const void *block);
extern void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, void *));
extern void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*)(unsigned, void *), int flags, void *data);
extern void qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_syscall *);

enum { AARCH64_WRITE = 64, STDOUT = 1 };

int qemu_plugin_version = API_VERSION;
static uint64_t instructions;

static void ran(unsigned cpu, void *count) { instructions += (uintptr_t)count; }

static void translated(plugin_id id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, ran, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void called(plugin_id id, unsigned cpu, int64_t number, uint64_t first_argument) {
    if (number == AARCH64_WRITE && first_argument == STDOUT)
        fprintf(stderr, "instructions %llu\n", (unsigned long long)instructions);
}

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
