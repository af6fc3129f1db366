// A stand-in for libnccl.so.2, for the CUDA emulator. The ranks are processes of one machine that share a file.
//
// It is as awkward as NCCL where Pith must take care. A collective is work on a stream, and waits for the other ranks
// until it is aborted. A rank that has died shows only as an asynchronous error. Aborting or destroying returns only
// once every graph that holds a collective is gone.
//
// STAND_IN_NCCL_FAULT plants a fault on the last rank: "init" fails its ncclCommInitRank, "late" never returns from
// that, and "link" breaks its first collective.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>

// What the emulator's driver offers the libraries beside it. It runs one piece of work at a time in a process.
namespace emu {
struct Stream;
int in_context(const std::function<void()>&, const char* caller);
void submit(Stream*, std::function<void()>);
void require_memory(const void* start, size_t bytes, int status);
}  // namespace emu

namespace {

enum Result { SUCCESS, CUDA_ERROR, SYSTEM_ERROR, INTERNAL_ERROR, INVALID_ARGUMENT, INVALID_USAGE, REMOTE_ERROR };
enum Kind { ALL_REDUCE, ALL_GATHER, REDUCE, BROADCAST };
constexpr int FLOAT32 = 7, SUM = 0, ILLEGAL_ADDRESS = 700, MOST_RANKS = 8;
constexpr size_t PIECE = 4096, NAME_BYTES = 16;

// The name of the shared file, and then bytes that each hold their own index.
struct Id { char bytes[128]; };

struct Seat {
  std::atomic<int> process;
  std::atomic<long> meetings;
  Kind kind;
  size_t count;
  float values[PIECE];
};

struct Comm {
  int rank, ranks;
  Seat* seats;
  std::atomic<Result> error = SUCCESS;
  std::atomic<bool> aborted = false;
  std::shared_ptr<int> held = std::make_shared<int>();  // by each collective that may still run
};

std::atomic<const char*> last_warning = "";

Result warn(Result result, const char* warning) { return last_warning = warning, result; }

bool is_set(const char* variable, const char* value) { return getenv(variable) && !strcmp(getenv(variable), value); }

bool planted(const Comm& c, const char* fault) { return c.rank == c.ranks - 1 && is_set("STAND_IN_NCCL_FAULT", fault); }

// The shared files lie beside this library.
std::string path_of(const char* name) {
  Dl_info self;
  dladdr(&last_warning, &self);
  return std::string(self.dli_fname) + "." + name;
}

// Waits until every rank has come this far, and returns false if the communicator is aborted first.
bool meet(Comm& c) {
  const long meeting = c.error ? 0 : ++c.seats[c.rank].meetings;
  for (Seat* other = c.seats; other < c.seats + c.ranks; other++)
    while (c.error || other->meetings < meeting) {
      if (c.aborted) return false;
      if (other->process && kill(other->process, 0) && other->meetings < meeting) c.error = warn(REMOTE_ERROR, "a rank has died");
      usleep(100);
    }
  return true;
}

void exchange(Comm& c, Kind kind, const float* from, float* to, size_t count, int root) {
  if (planted(c, "link")) c.error = warn(SYSTEM_ERROR, "the link is down");
  Seat& own = c.seats[c.rank];
  for (size_t at = 0; at < count; at += PIECE) {
    const size_t n = std::min(PIECE, count - at);
    own.kind = kind, own.count = count;
    memcpy(own.values, from + at, n * sizeof(float));
    if (!meet(c)) return;
    for (int rank = 0; rank < c.ranks; rank++) {
      const Seat& other = c.seats[rank];
      if (other.kind != kind || other.count != count) c.error = warn(INVALID_USAGE, "the ranks are in different collectives");
      if (kind == ALL_GATHER) memcpy(to + rank * count + at, other.values, n * sizeof(float));
      if (kind == BROADCAST && rank == root) memcpy(to + at, other.values, n * sizeof(float));
      if (kind == ALL_REDUCE || (kind == REDUCE && c.rank == root))
        for (size_t i = 0; i < n; i++) to[at + i] = rank ? to[at + i] + other.values[i] : other.values[i];
    }
    if (!meet(c)) return;
  }
}

Result enqueue(Kind kind, const float* from, float* to, size_t count, int type, int how, int root, Comm* c, emu::Stream* stream) {
  if (type != FLOAT32 || how != SUM || root < 0 || root >= c->ranks) return warn(INVALID_ARGUMENT, "a wrong type, operator or root");
  if (c->aborted) return warn(INVALID_USAGE, "the communicator has been freed");
  const int status = emu::in_context([&] {
    emu::submit(stream, [=, held = c->held] {
      emu::require_memory(from, count * sizeof(float), ILLEGAL_ADDRESS);
      emu::require_memory(to, count * sizeof(float) * (kind == ALL_GATHER ? c->ranks : 1), ILLEGAL_ADDRESS);
      exchange(*c, kind, from, to, count, root);
    });
  }, "nccl");
  return status ? CUDA_ERROR : SUCCESS;
}

std::atomic<int> live;

}  // namespace

extern "C" {

// Counts the communicators that have been made and not yet freed. NCCL has no such call.
int standInLive() { return live; }

Result ncclGetVersion(int* version) { return *version = 29999, SUCCESS; }

const char* ncclGetErrorString(Result result) { return result ? "an error of the stand-in" : "no error"; }

const char* ncclGetLastError(Comm*) { return last_warning; }

Result ncclGetUniqueId(Id* id) {
  std::string path = path_of("XXXXXX");
  const int file = mkstemp(path.data());
  if (file < 0 || ftruncate(file, MOST_RANKS * sizeof(Seat)) || close(file)) return warn(SYSTEM_ERROR, "no shared file can be made");
  for (size_t i = 0; i < sizeof id->bytes; i++) id->bytes[i] = i;
  strcpy(id->bytes, path.c_str() + path.size() - 6);
  return SUCCESS;
}

Result ncclCommInitRank(Comm** out, int ranks, Id id, int rank) {
  for (size_t i = NAME_BYTES; i < sizeof id.bytes; i++)
    if (id.bytes[i] != char(i)) return warn(INVALID_ARGUMENT, "the id has not arrived whole");
  if (rank < 0 || rank >= ranks || ranks > MOST_RANKS) return warn(INVALID_ARGUMENT, "there is no such rank");
  if (!is_set("NCCL_RUNTIME_CONNECT", "0") || !is_set("NCCL_GRAPH_REGISTER", "0"))
    return warn(INVALID_USAGE, "recording a graph would wait for the other ranks");
  if (dlsym(RTLD_DEFAULT, "cuInit") && emu::in_context([] {}, "ncclCommInitRank")) return CUDA_ERROR;
  const int file = open(path_of(id.bytes).c_str(), O_RDWR);
  void* shared = mmap(nullptr, MOST_RANKS * sizeof(Seat), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (close(file) || shared == MAP_FAILED) return warn(SYSTEM_ERROR, "the shared file cannot be opened");
  Comm* c = new Comm{rank, ranks, static_cast<Seat*>(shared)};
  if (planted(*c, "init")) return warn(SYSTEM_ERROR, "no network was found");
  if (planted(*c, "late"))
    for (;;) pause();
  c->seats[rank].process = getpid();
  for (int other = 0; other < ranks; other++)
    while (!c->seats[other].process) usleep(10'000);
  return *out = c, live++, SUCCESS;
}

Result ncclCommGetAsyncError(Comm* c, Result* error) {
  if (c->aborted) abort();  // NCCL would read freed memory
  return *error = c->error, SUCCESS;
}

Result ncclCommAbort(Comm* c) {
  if (c->aborted.exchange(true)) abort();
  while (c->held.use_count() > 1) usleep(1000);
  return live--, SUCCESS;
}

Result ncclCommDestroy(Comm* c) {
  while (c->held.use_count() > 1) usleep(1000);
  return ncclCommAbort(c);
}

Result ncclAllReduce(const float* from, float* to, size_t count, int type, int how, Comm* c, emu::Stream* stream) {
  return enqueue(ALL_REDUCE, from, to, count, type, how, 0, c, stream);
}

Result ncclAllGather(const float* from, float* to, size_t count, int type, Comm* c, emu::Stream* stream) {
  return enqueue(ALL_GATHER, from, to, count, type, SUM, 0, c, stream);
}

Result ncclReduce(const float* from, float* to, size_t count, int type, int how, int root, Comm* c, emu::Stream* stream) {
  return enqueue(REDUCE, from, to, count, type, how, root, c, stream);
}

Result ncclBroadcast(const float* from, float* to, size_t count, int type, int root, Comm* c, emu::Stream* stream) {
  return enqueue(BROADCAST, from, to, count, type, SUM, root, c, stream);
}
}
