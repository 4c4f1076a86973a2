// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/*
 * Writes the scheduler's events into the rings of ring.h. Every tracepoint that is hooked here
 * fires with interrupts off, so a ring has one writer at a time and needs no atomic operation.
 * Those of fork, exec and exit do not, so the three are told from a first wakeup or a switch.
 */
#ifdef __bpf__ /* else a test runs it, and supplies the helpers */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* From Linux 6.2. The verifier turns it into nothing, and what it returns may be read at once. */
extern void *bpf_rdonly_cast(const void *object, __u32 type_id) __ksym __weak;
#endif

#include "record/sys/kernel_types.h"
#include "record/trace/bpf/ring.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): a tracepoint's arguments come as integers */

/* The most slots that a switch or a wakeup writes, with a report of loss. */
#define EVENT_SLOTS 9

/* A stack takes about a microsecond to unwind, so a CPU does at most 10,000 a second. */
#define UNWIND_EVERY_NS 100000
#define UNWIND_BURST_NS (200 * UNWIND_EVERY_NS)
#define UNWIND_FRAMES 12

#define DESCRIBED_THREADS (1 << 18)
#define PENDING_WAKEUPS (1 << 14)

/* Both are indexed by a tid's low bits. */
struct thread_tables {
	/* A hash of what was last written about a thread. A clash only repeats a record. */
	__u32 described[DESCRIBED_THREADS];
	/* The tid above the waker, while a wakeup is on its way to another CPU. */
	__u64 wakers[PENDING_WAKEUPS];
};

#define ARRAY_MAP(name, value_type, flags)        \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, flags);         \
		__uint(max_entries, 1);           \
		__type(key, __u32);               \
		__type(value, value_type);        \
	} name SEC(".maps")

ARRAY_MAP(rings, struct slot_ring, BPF_F_MMAPABLE);
ARRAY_MAP(slots, union slot, BPF_F_MMAPABLE);
ARRAY_MAP(threads, struct thread_tables, 0);

/* An array cannot be polled, so this stands in. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} bell SEC(".maps");

#define SHARED(member) (*(volatile typeof(member) *)&(member))

static __always_inline void *lookup(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

/* This CPU's ring, if it is tracing. */
static __always_inline struct slot_ring *ring_here(void)
{
	struct slot_ring *ring = lookup(&rings, bpf_get_smp_processor_id());

	return ring && SHARED(ring->epoch) ? ring : NULL;
}

/* The verifier allows no arithmetic on a pointer, but forgets that one in a map was a pointer. */
static __always_inline __u64 address_of(struct slot_ring *ring, const void *pointer)
{
	SHARED(ring->scratch) = (__u64)pointer;
	return SHARED(ring->scratch);
}

static __always_inline union slot *next_slot(struct slot_ring *ring)
{
	return lookup(&slots, ring->first + (ring->end++ & (ring->size - 1)));
}

static __always_inline union slot_record *put(struct slot_ring *ring, enum slot_type type)
{
	union slot *slot = next_slot(ring);

	if (!slot)
		return NULL;
	slot->time_ns = ring->now_ns;
	slot->record.type = type;
	return &slot->record;
}

/* Starts an event of at most @room slots. Returns NULL without a @ring, or if it is lost. */
static __always_inline struct slot_ring *begin(struct slot_ring *ring, __u32 room)
{
	union slot_record *record;

	if (!ring)
		return NULL;
	/* Only a real-time kernel lets one writer interrupt another. */
	if (SHARED(ring->busy) || ring->head + room - SHARED(ring->tail) > ring->size) {
		__sync_fetch_and_add(&ring->lost, 1);
		return NULL;
	}
	SHARED(ring->busy) = 1;
	ring->end = SHARED(ring->head);
	ring->now_ns = bpf_ktime_get_ns() & -(__u64)SLOT_RESOLUTION_NS;
	if (ring->lost != ring->lost_told && (record = put(ring, SLOT_LOST)))
		record->lost.total = ring->lost_told = ring->lost;
	return ring;
}

static __always_inline int commit(struct slot_ring *ring)
{
	__u64 head = ring->head, end = ring->end;

#ifdef TARGET_X86_64
	/* Stores keep their order here, and a barrier would wait for each slot's cache miss. */
	asm volatile("" ::: "memory");
	SHARED(ring->head) = end;
#else
	__sync_lock_test_and_set(&ring->head, end);
#endif
	/* At each quarter of the ring. */
	if ((head ^ end) >= ring->size / 4 &&
	    !bpf_ringbuf_output(&bell, &head, sizeof(head), BPF_RB_FORCE_WAKEUP))
		ring->bells++;
	SHARED(ring->busy) = 0;
	return 0;
}

static __always_inline void copy_task(struct slot_task *to, struct task_struct *task)
{
	__builtin_memcpy(to->comm, __builtin_assume_aligned(&task->comm[0], 8), sizeof(to->comm));
	to->pid = task->pid;
	to->prio = task->prio;
}

static __always_inline struct slot_wakeup *put_task(struct slot_ring *ring, enum slot_type type,
						    struct task_struct *task)
{
	union slot_record *record = put(ring, type);

	if (!record)
		return NULL;
	copy_task(&record->wakeup.task, task);
	return &record->wakeup;
}

/* The cgroup in the v1 hierarchy that has the controller @index, if any has, and else in v2. */
static __always_inline void find_cgroup(struct css_set *set, int index, __u32 *root, __u64 *id)
{
	struct cgroup_subsys_state *state = NULL;
	struct cgroup *cgroup;

	if (index >= 0)
		bpf_probe_read_kernel(&state, sizeof(state), set->subsys + index);
	cgroup = BPF_CORE_READ(state, cgroup);
	*root = BPF_CORE_READ(cgroup, root, hierarchy_id);
	*id = *root ? BPF_CORE_READ(cgroup, kn, id) : set->dfl_cgrp->kn->id;
}

#define CONTROLLER(name)                                                 \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, name) ?       \
		 (int)bpf_core_enum_value(enum cgroup_subsys_id, name) : \
		 -1)

static __noinline void put_thread(struct slot_ring *ring, struct task_struct *task)
{
	union slot_record *record = put(ring, SLOT_THREAD);
	struct slot_thread *thread;

	if (!record)
		return;
	thread = &record->thread;
	thread->allowed_cpus = task->nr_cpus_allowed;
	thread->tgid = task->tgid;
	copy_task(&thread->task, task);
	find_cgroup(task->cgroups, CONTROLLER(perf_event_cgrp_id), &thread->perf_root,
		    &thread->perf_cgroup);
	find_cgroup(task->cgroups, CONTROLLER(cpu_cgrp_id), &thread->cpu_root, &thread->cpu_cgroup);
}

/* Whether this epoch has yet to see the thread in these cgroups, with this affinity. */
static __always_inline int is_news(struct slot_ring *ring, struct task_struct *task)
{
	struct thread_tables *tables = lookup(&threads, 0);
	__u32 pid = task->pid, hash, *known;
	__u64 mix;

	if (!pid || !tables)
		return 0;
	mix = (address_of(ring, task->cgroups) + task->nr_cpus_allowed) * 0x9e3779b97f4a7c15ULL;
	hash = ((mix ^ ((__u64)ring->epoch << 32 | pid)) * 0x9e3779b97f4a7c15ULL) >> 32;
	known = &tables->described[pid % DESCRIBED_THREADS];
	if (*known == hash)
		return 0;
	*known = hash;
	return 1;
}

static __always_inline void describe(struct slot_ring *ring, struct task_struct *task,
				     int has_new_tid)
{
	struct task_struct *leader;

	if (!is_news(ring, task) && !has_new_tid)
		return;
	put_thread(ring, task);
	/* A process has the name of its first thread, which may never run. */
	leader = task->group_leader;
	if (task->pid != task->tgid && !(leader->flags & PF_EXITING) && is_news(ring, leader))
		put_thread(ring, leader);
}

static __always_inline __u32 state_of(struct task_struct *prev, __u32 state)
{
	/* Before Linux 6.12 or so, @state does not show that a signal has cancelled the sleep. */
	if (!state || !prev->__state)
		return SLOT_RUNNING;
	if (state & TASK_DEAD)
		return SLOT_DEAD;
	/* The parent in a vfork counts as frozen too, but it is uninterruptible. */
	if (state & TASK_FROZEN ||
	    (state & TASK_INTERRUPTIBLE && BPF_CORE_READ_BITFIELD(prev, frozen)))
		return SLOT_STOPPED;
	if (state & TASK_NOLOAD)
		return SLOT_IDLE;
	if (state & TASK_RTLOCK_WAIT)
		return SLOT_UNINTERRUPTIBLE;
	return state &
	       (SLOT_SLEEPING | SLOT_UNINTERRUPTIBLE | SLOT_STOPPED | SLOT_TRACED | SLOT_PARKED);
}

/* The recorder runs this once. It fails without the right to see the kernel's addresses. */
SEC("syscall")
int perfreel_text(struct slot_text *out)
{
	static const char first[] = "__sched_text_start", last[] = "__sched_text_end";
	__u64 start = 0, end = 0;

	if (bpf_kallsyms_lookup_name(first, sizeof(first), 0, &start) ||
	    bpf_kallsyms_lookup_name(last, sizeof(last), 0, &end))
		return 1;
	out->start = start;
	out->size = end - start;
	return 0;
}

/* As /proc/PID/wchan does, names the first caller of the scheduler that is no part of it. */
static __noinline void name_caller(void *ctx, const struct slot_text *text,
				   struct slot_blocked *blocked)
{
	static const char format[] = "%ps";
	__u64 start = text->start, size = text->size;
	__u64 frames[UNWIND_FRAMES];

	if (bpf_get_stack(ctx, frames, sizeof(frames), 0) <= 0)
		return;
	for (int i = 1; i < UNWIND_FRAMES; i++) {
		__u64 frame = frames[i];

		if (frames[i - 1] - start >= size || frame - start < size || !frame)
			continue;
		bpf_snprintf(blocked->function, sizeof(blocked->function), format, &frame,
			     sizeof(frame));
		/* What has no symbol is printed as its address. */
		if (blocked->function[0] == '0')
			__builtin_memset(blocked->function, 0, sizeof(blocked->function));
		return;
	}
}

static __always_inline void put_blocked(void *ctx, struct slot_ring *ring, struct task_struct *task)
{
	union slot_record *record = put(ring, SLOT_BLOCKED);
	__u64 now_ns = ring->now_ns;

	if (!record)
		return;
	record->blocked.io = BPF_CORE_READ_BITFIELD(task, in_iowait);
	record->blocked.pid = task->pid;
	__builtin_memset(record->blocked.function, 0, sizeof(record->blocked.function));
	if (!ring->sched_text.size || ring->unwound_ns > now_ns + UNWIND_BURST_NS)
		return;
	ring->unwound_ns =
		(ring->unwound_ns > now_ns ? ring->unwound_ns : now_ns) + UNWIND_EVERY_NS;
	name_caller(ctx, &ring->sched_text, &record->blocked);
}

/* A thread that executes a program takes its leader's tid, and does so while it has a CPU. */
static __always_inline int put_exec(struct slot_ring *ring, struct task_struct *task)
{
	union slot_record *record;

	if (ring->running_pid == task->pid || ring->running != (__u64)task ||
	    task->flags & PF_EXITING || !(record = put(ring, SLOT_EXEC)))
		return 0;
	record->exec.pid = task->pid;
	record->exec.old_pid = ring->running_pid;
	return 1;
}

SEC("tp_btf/sched_switch")
int perfreel_switch(__u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	struct slot_ring *ring = begin(ring_here(), EVENT_SLOTS);
	union slot_record *record;
	__u32 state;

	if (!ring)
		return 0;
	state = (__u8)ctx[0] ? SLOT_PREEMPTED : state_of(prev, ctx[3]);
	/* One that was described as it came is not looked at again as it goes. */
	if (put_exec(ring, prev))
		describe(ring, prev, 1);
	else if (ring->running_epoch != ring->epoch)
		describe(ring, prev, 0);
	describe(ring, next, 0);
	ring->running = (__u64)next;
	ring->running_pid = next->pid;
	ring->running_epoch = ring->epoch;
	if (state == SLOT_DEAD)
		put_task(ring, SLOT_EXIT, prev);
	record = put(ring, SLOT_SWITCH);
	if (record) {
		record->sched_switch.prev_state = state;
		copy_task(&record->sched_switch.prev, prev);
		copy_task(&record->sched_switch.next, next);
	}
	if (state == SLOT_UNINTERRUPTIBLE)
		put_blocked(ctx, ring, prev);
	return commit(ring);
}

/*
 * x86 keeps preempt_count in a per-CPU variable, which a program may name only on a kernel with
 * CONFIG_KALLSYMS_ALL. The run queue is another such variable, and a thread points to it.
 */
static __always_inline int read_preempt_count(struct slot_ring *ring, struct task_struct *current,
					      int may_cast, __u32 *count)
{
	struct ida_bitmap *word;
	void *address;

	if (bpf_core_field_exists(current->thread_info.preempt_count)) {
		*count = current->thread_info.preempt_count;
		return 0;
	}
	if (!bpf_core_field_exists(struct cfs_rq, rq) || !ring->preempt_count_offset)
		return -1;
	address = (char *)address_of(ring, current->se.cfs_rq->rq) + ring->preempt_count_offset;
	if (!may_cast || !bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast))
		return bpf_probe_read_kernel(count, sizeof(*count), address);
	word = bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct ida_bitmap));
	*count = word->bitmap[0];
	return 0;
}

/* A waker is its context above its tid, which has 22 bits. */
#define WAKER_BITS 24

/* Who is running this. No helper tells whether that is an interrupt. */
static __always_inline __u32 waker_here(struct slot_ring *ring, int may_cast)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u32 count;

	if (!current->pid)
		return SLOT_WAKER_INTERRUPT << WAKER_BITS;
	if (!ring->interrupt_mask || read_preempt_count(ring, current, may_cast, &count) < 0)
		return SLOT_WAKER_UNKNOWN << WAKER_BITS;
	return count & ring->interrupt_mask ? SLOT_WAKER_INTERRUPT << WAKER_BITS :
					      SLOT_WAKER_THREAD << WAKER_BITS | current->pid;
}

/* sched_wakeup may fire on the CPU of the thread that is woken, so the waker leaves its name. */
static __always_inline int leave_waker(struct task_struct *task)
{
	struct thread_tables *tables = lookup(&threads, 0);
	struct slot_ring *ring = ring_here();
	__u32 pid;

	if (!ring || !tables)
		return 0;
	pid = BPF_CORE_READ(task, pid);
	tables->wakers[pid % PENDING_WAKEUPS] = (__u64)pid << 32 | waker_here(ring, 0);
	return 0;
}

/* From Linux 6.5 this shows just the wakeups that are passed to another CPU. */
SEC("raw_tp/csd_queue_cpu")
int perfreel_remote(__u64 *ctx)
{
	struct __call_single_node *call = (void *)ctx[3];

	if ((BPF_CORE_READ(call, u_flags) & CSD_FLAG_TYPE_MASK) != CSD_TYPE_TTWU)
		return 0;
	return leave_waker(
		(void *)((char *)call - bpf_core_field_offset(struct task_struct, wake_entry)));
}

/* Before that, every wakeup pays for a second program. */
SEC("raw_tp/sched_waking")
int perfreel_waking(__u64 *ctx)
{
	return leave_waker((void *)ctx[0]);
}

static __always_inline void put_wakeup(struct slot_ring *ring, enum slot_type type,
				       struct task_struct *task, __u32 waker)
{
	struct slot_wakeup *wakeup = put_task(ring, type, task);

	if (!wakeup)
		return;
	wakeup->waker_context = waker >> WAKER_BITS;
	wakeup->waker = waker % (1 << WAKER_BITS);
	wakeup->cpu = task->thread_info.cpu;
}

static __always_inline __u32 take_waker(struct slot_ring *ring, __u32 pid)
{
	struct thread_tables *tables = lookup(&threads, 0);
	__u64 left = tables ? SHARED(tables->wakers[pid % PENDING_WAKEUPS]) : 0;

	if (!tables || left >> 32 != pid)
		return ring ? waker_here(ring, 1) : 0;
	tables->wakers[pid % PENDING_WAKEUPS] = 0;
	return left;
}

SEC("tp_btf/sched_wakeup")
int perfreel_wakeup(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct slot_ring *ring = ring_here();
	/* Even a wakeup that is lost or untraced takes its waker, lest the next one find it. */
	__u32 waker = take_waker(ring, task->pid);

	if (!begin(ring, EVENT_SLOTS))
		return 0;
	put_wakeup(ring, SLOT_WAKEUP, task, waker);
	return commit(ring);
}

/* It is always the parent that wakes a new thread. */
SEC("tp_btf/sched_wakeup_new")
int perfreel_birth(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0], *parent = bpf_get_current_task_btf();
	struct slot_ring *ring = begin(ring_here(), EVENT_SLOTS);
	struct slot_wakeup *birth;

	if (!ring)
		return 0;
	birth = put_task(ring, SLOT_FORK, task);
	if (birth)
		birth->waker = parent->pid;
	describe(ring, task, 1);
	put_wakeup(ring, SLOT_WAKEUP_NEW, task, SLOT_WAKER_THREAD << WAKER_BITS | parent->pid);
	return commit(ring);
}

SEC("tp_btf/sched_migrate_task")
int perfreel_move(__u64 *ctx)
{
	struct slot_ring *ring = begin(ring_here(), EVENT_SLOTS);
	struct slot_wakeup *move;

	if (!ring)
		return 0;
	move = put_task(ring, SLOT_MIGRATE, (void *)ctx[0]);
	if (move)
		move->cpu = ctx[1];
	return commit(ring);
}

SEC("tp_btf/cgroup_attach_task")
int perfreel_attach(__u64 *ctx)
{
	struct cgroup *cgroup = (void *)ctx[0];
	struct task_struct *task = (void *)ctx[2];
	struct slot_ring *ring = begin(ring_here(), 2 + SLOT_MAX_PATH_SLOTS);
	const char *path = (void *)ctx[1];
	union slot_record *record;

	if (!ring)
		return 0;
	record = put(ring, SLOT_ATTACH);
	if (!record)
		return commit(ring);
	record->attach.pid = task->pid;
	record->attach.id = cgroup->kn->id;
	record->attach.root = cgroup->root->hierarchy_id;
	record->attach.path_slots = 0;
	for (int i = 0; i < SLOT_MAX_PATH_SLOTS; i++) {
		union slot *piece = next_slot(ring);

		record->attach.path_slots++;
		if (!piece || bpf_probe_read_kernel_str(piece->text, SLOT_BYTES,
							path + i * (SLOT_BYTES - 1)) < SLOT_BYTES)
			break;
	}
	return commit(ring);
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* The kernel keeps the helpers that read its memory for programs under this licence. */
char sched_licence[] SEC("license") = "GPL";
