// A libfabric.so.1 that makes a provider of the real one, at REAL_FABRIC, as strict as those that cannot run here.
// It is called STRICT_NAME. It ends the process if a demand of that provider's manual or source is not met: registered and bound
// memory, the provider's keys, virtual addresses, contexts that are left alone, short injects, tagged calls, completions that are
// asked for, and a cache with a monitor that hooks nothing. It keeps no order, often has no room, and without STRICT_WAIT has no
// wait object. With STRICT_BROKEN it opens no domain. Each query prints the variable that STRICT_TELLS names.
// With STRICT_ORPHAN it reports one error that has no context, as for a frame that was injected for a dead peer.
// With STRICT_HMEM it takes the memory of the GPU's stand-in, if that is registered with its interface and its device.
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen(getenv("REAL_FABRIC"), RTLD_NOW | RTLD_DEEPBIND), #name))
#define DEMAND(condition) ((condition) ? (void)0 : (fprintf(stderr, "strict fabric: %s is false\n", #condition), abort()))
// Keeps the provider's table in `real`, and gives the object one whose entries can be replaced.
#define WRAP(table, real, own) (real = *(table), own = real, table = &own)

enum { INJECT = 56, DEPTH = 6, LONGEST = 40000, MARK = 0xa5 };
enum { MEMORY = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT };
// A key holds its region's address, which the real provider wants taken off.
static const uint64_t ADDRESS = (1ULL << 48) - 1, TAGS = (1ULL << 48) - 1;

static struct fi_ops_fabric fabric_real, fabric_own;
static struct fi_ops_domain domain_real, domain_own;
static struct fi_ops_mr memory_real, memory_own;
static struct fi_ops_cq queue_real, queue_own;
static struct fi_ops_tagged message_real, message_own;
static struct fi_ops_rma copy_real, copy_own;
static struct fi_ops_atomic atomic_real, atomic_own;
static struct fi_ops region_real, region_own;
static char *provider;
static int transmits, polls;
// What FI_MR_CACHE_MONITOR was at the first query, and the version and the abilities of the last.
static char *monitor;
static uint32_t version_asked;
static uint64_t abilities_asked;

static int is(const char *name) { return !strcmp(getenv("STRICT_NAME"), name); }

struct region {
    const char *start, *end;
    uint64_t access;
    int is_bound, is_enabled;
    // From the address of GPU memory to where its bytes are.
    ptrdiff_t shift;
};

static char *reach_gpu(const void *start, size_t bytes, int *device) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    char *(*reach)(const void *, size_t, int *) = driver ? dlsym(driver, "stand_in_reach") : NULL;
    return reach ? reach(start, bytes, device) : NULL;
}

static void *shifted(const void *start, const struct region *region) { return (char *)start + region->shift; }

static void check_memory(const void *start, size_t bytes, const struct region *region, uint64_t access) {
    DEMAND(region && region->is_enabled && (region->access & access));
    DEMAND((const char *)start >= region->start && (const char *)start + bytes <= region->end);
}

// The real provider needs no context, so the first byte tells whether a post transmits, and the rest are marked.
static ssize_t posted(ssize_t code, unsigned char *context, int is_transmit) {
    if (code) return code;
    DEMAND(context && context[1] != MARK);
    memset(context, MARK, sizeof(struct fi_context2));
    context[0] = is_transmit;
    DEMAND((transmits += is_transmit) <= DEPTH);
    return 0;
}

#define POST(call, context, is_transmit) (rand() % 5 ? posted(call, context, is_transmit) : -FI_EAGAIN)

static ssize_t read_queue(struct fid_cq *queue, void *into, size_t count) {
    struct fi_cq_msg_entry *entries = into;
    if (++polls == 10 && getenv("STRICT_ORPHAN")) return -FI_EAVAIL;
    ssize_t found = queue_real.read(queue, into, count);
    for (ssize_t at = 0; at < found; at++) {
        struct fi_cq_msg_entry entry = entries[at];
        unsigned char *context = entry.op_context;
        for (size_t byte = 1; byte < sizeof(struct fi_context2); byte++) DEMAND(context[byte] == MARK);
        transmits -= context[0], context[1] = 0;
        ssize_t other = rand() % (at + 1);
        entries[at] = entries[other], entries[other] = entry;
    }
    return found;
}

static ssize_t read_error(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags) {
    if (polls == 10 && getenv("STRICT_ORPHAN")) return entry->op_context = NULL, entry->err = FI_ECONNRESET, 1;
    ssize_t found = queue_real.readerr(queue, entry, flags);
    unsigned char *context = found > 0 ? entry->op_context : NULL;
    if (context) transmits -= context[0], context[1] = 0;
    return found;
}

static ssize_t receive(struct fid_ep *ep, void *start, size_t bytes, void *region, fi_addr_t from, uint64_t tag, uint64_t ignore,
                       void *context) {
    check_memory(start, bytes, region, FI_RECV);
    DEMAND(bytes <= LONGEST && tag <= TAGS);
    // A sink that finds no room is done without, and then nothing would show that GPU memory goes straight.
    if (!getenv("STRICT_HMEM") && rand() % 5 == 0) return -FI_EAGAIN;
    return posted(message_real.recv(ep, shifted(start, region), bytes, NULL, from, tag, ignore, context), context, 0);
}

static ssize_t transmit(struct fid_ep *ep, const void *start, size_t bytes, void *region, fi_addr_t to, uint64_t tag, void *context) {
    check_memory(start, bytes, region, FI_SEND);
    DEMAND(bytes <= LONGEST && tag <= TAGS);
    return POST(message_real.send(ep, shifted(start, region), bytes, NULL, to, tag, context), context, 1);
}

static ssize_t inject(struct fid_ep *ep, const void *start, size_t bytes, fi_addr_t to, uint64_t tag) {
    DEMAND(bytes <= INJECT);
    return rand() % 5 ? message_real.inject(ep, start, bytes, to, tag) : -FI_EAGAIN;
}

static uint64_t offset_of(uint64_t address, uint64_t key) {
    DEMAND(key > ADDRESS && address >= (key & ADDRESS));
    return address - (key & ADDRESS);
}

static ssize_t read_remote(struct fid_ep *ep, void *start, size_t bytes, void *region, fi_addr_t from, uint64_t address,
                           uint64_t key, void *context) {
    check_memory(start, bytes, region, FI_READ);
    return POST(copy_real.read(ep, start, bytes, NULL, from, offset_of(address, key), key, context), context, 1);
}

static ssize_t write_remote(struct fid_ep *ep, const struct fi_msg_rma *given, uint64_t flags) {
    struct fi_msg_rma message = *given;
    struct fi_rma_iov remote = {offset_of(given->rma_iov->addr, given->rma_iov->key), given->rma_iov->len, given->rma_iov->key};
    // No write is ordered with a later send.
    DEMAND(flags & FI_DELIVERY_COMPLETE);
    check_memory(given->msg_iov->iov_base, given->msg_iov->iov_len, *given->desc, FI_WRITE);
    message.desc = NULL, message.rma_iov = &remote;
    return POST(copy_real.writemsg(ep, &message, flags), given->context, 1);
}

static ssize_t fetch(struct fid_ep *ep, const void *operand, size_t count, void *region, void *old, void *old_region,
                     fi_addr_t to, uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op, void *context) {
    check_memory(operand, 8, region, FI_WRITE), check_memory(old, 8, old_region, FI_READ);
    DEMAND(address % 8 == 0);
    address = offset_of(address, key);
    return POST(atomic_real.readwrite(ep, operand, count, NULL, old, NULL, to, address, key, type, op, context), context, 1);
}

static ssize_t swap(struct fid_ep *ep, const void *operand, size_t count, void *region, const void *compare,
                    void *compare_region, void *old, void *old_region, fi_addr_t to, uint64_t address, uint64_t key,
                    enum fi_datatype type, enum fi_op op, void *context) {
    check_memory(operand, 8, region, FI_WRITE), check_memory(compare, 8, compare_region, FI_WRITE);
    check_memory(old, 8, old_region, FI_READ);
    DEMAND(address % 8 == 0);
    address = offset_of(address, key);
    return POST(atomic_real.compwrite(ep, operand, count, NULL, compare, NULL, old, NULL, to, address, key, type, op, context),
                context, 1);
}

static struct region *region_of(struct fid *fid) { return ((struct fid_mr *)fid)->mem_desc; }

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags) {
    DEMAND(to->fclass == FI_CLASS_EP && !flags);
    region_of(fid)->is_bound = 1;
    return 0;
}

// Only now does it have a key.
static int enable_region(struct fid *fid, int command, void *argument) {
    DEMAND(command == FI_ENABLE && !argument && region_of(fid)->is_bound);
    region_of(fid)->is_enabled = 1;
    ((struct fid_mr *)fid)->key = ~((struct fid_mr *)fid)->key;
    return 0;
}

static int close_region(struct fid *fid) {
    free(region_of(fid));
    return region_real.close(fid);
}

static int register_region(struct fid *domain, const void *start, size_t bytes, uint64_t access, uint64_t offset,
                           uint64_t wanted, uint64_t flags, struct fid_mr **made, void *context) {
    static uint64_t serial;
    DEMAND(!getenv("STRICT_HMEM") || !reach_gpu(start, bytes, &(int){0}));
    wanted = (uintptr_t)start | (1 + serial++ % 30000) << 48;
    int code = memory_real.reg(domain, start, bytes, access, offset, wanted, flags, made, context);
    if (code) return code;
    struct region region = {start, (const char *)start + bytes, access, 0, 0, 0};
    (*made)->mem_desc = memcpy(malloc(sizeof region), &region, sizeof region), (*made)->key = ~wanted;
    WRAP((*made)->fid.ops, region_real, region_own);
    region_own.bind = bind_region, region_own.control = enable_region, region_own.close = close_region;
    return 0;
}

static int register_gpu(struct fid *domain, const struct fi_mr_attr *given, uint64_t flags, struct fid_mr **made) {
    int device = -1;
    char *start = given->mr_iov->iov_base, *bytes = reach_gpu(start, given->mr_iov->iov_len, &device);
    DEMAND((abilities_asked & FI_HMEM) && given->iov_count == 1 && !given->offset && !given->auth_key_size);
    DEMAND(bytes && given->iface == FI_HMEM_CUDA && given->device.cuda == device);
    int code = register_region(domain, bytes, given->mr_iov->iov_len, given->access, 0, 0, flags, made, given->context);
    if (code) return code;
    struct region *region = (*made)->mem_desc;
    region->shift = bytes - start, region->start = start, region->end = start + given->mr_iov->iov_len;
    return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **made, void *context) {
    // The descriptors of these ring only when somebody polls.
    DEMAND(wanted->wait_obj == FI_WAIT_NONE || !(is("psm3") || is("opx")));
    if (wanted->wait_obj != FI_WAIT_NONE && !getenv("STRICT_WAIT")) return -FI_ENOSYS;
    int code = domain_real.cq_open(domain, wanted, made, context);
    if (!code) WRAP((*made)->ops, queue_real, queue_own), queue_own.read = read_queue, queue_own.readerr = read_error;
    return code;
}

static struct fi_info *undisguised(const struct fi_info *info) {
    struct fi_info *copy = REAL(fi_dupinfo)(info);
    copy->fabric_attr->prov_name = strdup(provider), copy->mode = 0, copy->domain_attr->mr_mode = 0;
    // The loopback device stands in for one that reaches other hosts.
    copy->caps &= ~(FI_REMOTE_COMM | FI_HMEM);
    copy->tx_attr->size = 256, copy->ep_attr->auth_key = NULL, copy->ep_attr->auth_key_size = 0;
    return copy;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made, void *context) {
    DEMAND(info->ep_attr->auth_key_size == (is("psm3") ? 16 : 0));
    DEMAND((abilities_asked & FI_TAGGED) && (info->tx_attr->op_flags & FI_COMPLETION));
    // Their reads are active messages, which give their target no completion.
    DEMAND(!(abilities_asked & FI_RMA) || !(is("psm3") || is("opx")));
    DEMAND(!is("efa") || (version_asked >= FI_VERSION(1, 18) && (abilities_asked & (FI_REMOTE_COMM | FI_LOCAL_COMM)) == FI_REMOTE_COMM));
    int code = domain_real.endpoint(domain, undisguised(info), made, context);
    if (code) return code;
    WRAP((*made)->tagged, message_real, message_own), WRAP((*made)->rma, copy_real, copy_own);
    message_own.recv = receive, message_own.send = transmit, message_own.inject = inject;
    copy_own.read = read_remote, copy_own.writemsg = write_remote;
    if (info->caps & FI_ATOMIC) WRAP((*made)->atomic, atomic_real, atomic_own);
    atomic_own.readwrite = fetch, atomic_own.compwrite = swap;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **made, void *context) {
    DEMAND(!strcmp(monitor, "userfaultfd") || !strcmp(monitor, "kdreg2") || !strcmp(monitor, "disabled"));
    // Without a monitor `opx` refuses, and `cxi` pins the buffer of every post.
    DEMAND(strcmp(monitor, "disabled") || getenv("STRICT_NO_MONITOR"));
    if (getenv("STRICT_BROKEN")) return -FI_ENOSYS;
    int code = fabric_real.domain(fabric, undisguised(info), made, context);
    if (code) return code;
    WRAP((*made)->ops, domain_real, domain_own), WRAP((*made)->mr, memory_real, memory_own);
    domain_own.cq_open = open_queue, domain_own.endpoint = open_endpoint, memory_own.reg = register_region;
    memory_own.regattr = register_gpu;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *given, struct fid_fabric **made, void *context) {
    struct fi_fabric_attr wanted = *given;
    wanted.prov_name = provider;
    int code = REAL(fi_fabric)(&wanted, made, context);
    if (!code) WRAP((*made)->ops, fabric_real, fabric_own), fabric_own.domain = open_domain;
    return code;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **found) {
    if (getenv("STRICT_TELLS")) fprintf(stderr, "%s=%s\n", getenv("STRICT_TELLS"), getenv(getenv("STRICT_TELLS")) ?: "");
    if (!monitor) monitor = strdup(getenv("FI_MR_CACHE_MONITOR") ?: "memhooks");
    version_asked = version, version = FI_VERSION(1, 17);
    if (!hints) return REAL(fi_getinfo)(version, node, service, flags, hints, found);
    DEMAND((hints->domain_attr->mr_mode & MEMORY) == MEMORY && (hints->mode & FI_CONTEXT2) && (hints->mode & FI_ASYNC_IOV));
    DEMAND(!hints->tx_attr->msg_order && hints->domain_attr->data_progress == FI_PROGRESS_MANUAL);
    DEMAND(!(hints->caps & FI_HMEM) == !(hints->domain_attr->mr_mode & FI_MR_HMEM));
    if ((hints->caps & FI_HMEM) && !getenv("STRICT_HMEM")) return *found = NULL, -FI_ENODATA;
    provider = getenv("STRICT_OVER"), abilities_asked = hints->caps;
    int code = REAL(fi_getinfo)(version, node, service, flags, undisguised(hints), found);
    for (struct fi_info *it = code ? NULL : *found; it; it = it->next) {
        it->fabric_attr->prov_name = strdup(getenv("STRICT_NAME"));
        it->mode = FI_CONTEXT2 | FI_ASYNC_IOV, it->domain_attr->mr_mode = MEMORY;
        it->tx_attr->inject_size = INJECT, it->tx_attr->size = DEPTH, it->ep_attr->max_msg_size = LONGEST;
        it->ep_attr->mem_tag_format = TAGS;
    }
    return code;
}

uint32_t fi_version(void) { return FI_VERSION(1, 22); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }
