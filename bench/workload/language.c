#include "bench/workload/language.h"

#define SYSCALL "kernel:entry_SYSCALL_64;kernel:do_syscall_64;"
#define SEND                                                                                       \
    SYSCALL "kernel:ksys_write;kernel:sock_write_iter;kernel:tcp_sendmsg;kernel:tcp_write_xmit;"   \
            "kernel:ip_queue_xmit;kernel:dev_queue_xmit"
#define RECEIVE                                                                                    \
    SYSCALL "kernel:ksys_read;kernel:sock_read_iter;kernel:tcp_recvmsg;kernel:copy_to_user"
#define PAGE_FAULT                                                                                 \
    "kernel:asm_exc_page_fault;kernel:do_user_addr_fault;kernel:handle_mm_fault;"                  \
    "kernel:clear_page_erms"

const struct call_path blocked_paths[] = {
    {3, "kernel:__x64_sys_futex;kernel:do_futex;kernel:futex_wait;kernel:schedule;"
        "kernel:__schedule;kernel:finish_task_switch"},
    {2, "kernel:__x64_sys_epoll_wait;kernel:ep_poll;kernel:schedule"},
    {1, "kernel:__x64_sys_fdatasync;kernel:ext4_sync_file;kernel:io_schedule;kernel:schedule"},
    {0, NULL},
};

static const struct call_path go_threads[] = {
    {80, "net/http.(*conn).serve@net/http/server.go;net/http.serverHandler.ServeHTTP;"
         "net/http.(*ServeMux).ServeHTTP;net/http.HandlerFunc.ServeHTTP;*"},
    {4, "net/http.(*conn).serve@net/http/server.go;net/http.(*conn).readRequest;"
        "net/textproto.(*Reader).ReadMIMEHeader@net/textproto/reader.go"},
    {8, "runtime.gcBgMarkWorker@runtime/mgc.go;runtime.gcDrain@runtime/mgcmark.go;"
        "runtime.scanobject;runtime.greyobject"},
    {3, "runtime.gcBgMarkWorker;runtime.gcDrain;runtime.scanobject;"
        "runtime.findObject@runtime/mbitmap.go"},
    {3, "runtime.mcall@runtime/proc.go;runtime.schedule;runtime.findRunnable;runtime.netpoll"},
    {0, NULL},
};

static const struct call_path go_libraries[] = {
    {5, "runtime.newobject@runtime/malloc.go;runtime.mallocgc;runtime.(*mcache).nextFree"},
    {3, "runtime.growslice@runtime/slice.go;runtime.memmove@runtime/memmove_amd64.s"},
    {1, "runtime.makeslice@runtime/"
        "slice.go;runtime.mallocgc;runtime.memclrNoHeapPointers;" PAGE_FAULT},
    {3, "runtime.mapaccess2_faststr@runtime/map_faststr.go;aeshashbody@runtime/asm_amd64.s"},
    {3, "encoding/json.Marshal@encoding/json/encode.go;encoding/json.(*encodeState).marshal;"
        "encoding/json.structEncoder.encode;encoding/json.appendString"},
    {2, "encoding/json.Unmarshal@encoding/json/decode.go;encoding/json.(*decodeState).object;"
        "encoding/json.(*decodeState).literalStore;runtime.mallocgc"},
    {1, "fmt.Sprintf@fmt/print.go;fmt.(*pp).doPrintf;fmt.(*pp).printArg"},
    {1, "crypto/sha256.Sum256@crypto/sha256/sha256.go;crypto/sha256.block"},
    {2, "net.(*conn).Write@net/net.go;internal/poll.(*FD).Write@internal/poll/fd_unix.go;"
        "syscall.Syscall@syscall/syscall_linux.go;" SEND},
    {0, NULL},
};

const struct language language_go = {
    .name = "go",
    .frame_type = "go",
    .naming = NAMING_GO,
    .compiled = true,
    .has_lines = true,
    .threads = go_threads,
    .libraries = go_libraries,
    .function_count = 6000,
    .levels = 16,
    .branching = 0.62,
    .hot_spots = 16,
};

static const struct call_path java_threads[] = {
    {85, "java/lang/Thread.run;java/util/concurrent/ThreadPoolExecutor$Worker.run;"
         "java/util/concurrent/ThreadPoolExecutor.runWorker;"
         "org/apache/coyote/http11/Http11Processor.service;"
         "org/apache/catalina/core/ApplicationFilterChain.doFilter;"
         "org/springframework/web/servlet/DispatcherServlet.doDispatch;*"},
    {6, "native:start_thread;native:WorkerThread::run;native:G1EvacuateRegionsTask::work;"
        "native:G1ParScanThreadState::trim_queue"},
    {4, "native:start_thread;native:CompileBroker::compiler_thread_loop;"
        "native:C2Compiler::compile_method;native:PhaseChaitin::Register_Allocate"},
    {0, NULL},
};

static const struct call_path java_libraries[] = {
    {4, "java/util/HashMap.get;java/util/HashMap.getNode;java/lang/String.equals"},
    {3, "java/util/HashMap.put;java/util/HashMap.putVal;java/util/HashMap.resize"},
    {3, "java/lang/StringBuilder.append;java/lang/AbstractStringBuilder.ensureCapacityInternal;"
        "java/util/Arrays.copyOf"},
    {2, "java/util/ArrayList.sort;java/util/TimSort.sort;java/util/TimSort.mergeLo"},
    {3, "com/fasterxml/jackson/databind/ObjectMapper.writeValue;"
        "com/fasterxml/jackson/databind/ser/BeanSerializer.serialize;"
        "com/fasterxml/jackson/core/json/UTF8JsonGenerator.writeString"},
    {2, "org/postgresql/jdbc/PgPreparedStatement.executeQuery;"
        "org/postgresql/core/v3/QueryExecutorImpl.processResults;sun/nio/ch/"
        "NioSocketImpl.read;" RECEIVE},
    {0, NULL},
};

const struct language language_java = {
    .name = "java",
    .frame_type = "jvm",
    .executable = "java",
    .naming = NAMING_JAVA,
    .threads = java_threads,
    .libraries = java_libraries,
    .function_count = 16000,
    .levels = 32,
    .branching = 0.32,
    .hot_spots = 1,
};

static const struct call_path node_threads[] = {
    {90, "native:node::Start;native:node::SpinEventLoop;native:uv_run;native:uv__io_poll;"
         "parserOnIncoming@node:_http_server;emit@node:events;"
         "handle@express/lib/router/index.js;dispatch@express/lib/router/route.js;*"},
    {7, "native:start_thread;native:v8::internal::ConcurrentMarking::RunMajor;"
        "native:v8::internal::ConcurrentMarkingVisitor::VisitPointers"},
    {0, NULL},
};

static const struct call_path node_libraries[] = {
    {3, "native:v8::internal::JsonStringify;native:v8::internal::JsonStringifier::Serialize"},
    {2, "native:v8::internal::Builtin_JsonParse;native:v8::internal::JsonParser::ParseJsonValue"},
    {3, "native:v8::internal::Heap::CollectGarbage;"
        "native:v8::internal::ScavengerCollector::CollectGarbage"},
    {1, "writeGeneric@node:internal/stream_base_commons;native:uv_write2;native:write;" SEND},
    {0, NULL},
};

const struct language language_node = {
    .name = "node",
    .frame_type = "v8js",
    .executable = "node",
    .naming = NAMING_JAVASCRIPT,
    .has_lines = true,
    .threads = node_threads,
    .libraries = node_libraries,
    .function_count = 9000,
    .levels = 48,
    .branching = 0.2,
    .stripped_levels = 0.5,
    .hot_spots = 12,
};

static const struct call_path python_threads[] = {
    {95, "run@gunicorn/workers/sync.py;handle_request;wsgi_app@flask/app.py;"
         "full_dispatch_request;dispatch_request;*"},
    {5, "run@gunicorn/workers/sync.py;parse_headers@gunicorn/http/message.py"},
    {0, NULL},
};

static const struct call_path python_libraries[] = {
    {3, "dumps@json/__init__.py;encode@json/encoder.py;iterencode"},
    {2, "deepcopy@copy.py;_reconstruct;_deepcopy_dict"},
    {3, "dot@numpy/core/multiarray.py;native:cblas_sgemm;native:sgemm_kernel"},
    {1, "execute@sqlalchemy/engine/base.py;_execute_context;native:recv;" RECEIVE},
    {0, NULL},
};

const struct language language_python = {
    .name = "python",
    .frame_type = "cpython",
    .executable = "python3",
    .naming = NAMING_PYTHON,
    .has_lines = true,
    .threads = python_threads,
    .libraries = python_libraries,
    .function_count = 200,
    .levels = 16,
    .branching = 0.3,
    .hot_spots = 2,
};

static const struct call_path native_threads[] = {
    {1, "native:start_thread;native:event_base_loop;*"},
    {0, NULL},
};

static const struct call_path native_libraries[] = {
    {3, "native:malloc;native:_int_malloc"},
    {2, "native:memcpy;" PAGE_FAULT},
    {4, "native:SSL_write;native:write;" SEND},
    {3, "native:SSL_read;native:read;" RECEIVE},
    {0, NULL},
};

const struct language language_native = {
    .name = "native",
    .frame_type = "native",
    .naming = NAMING_NONE,
    .compiled = true,
    .has_lines = true,
    .threads = native_threads,
    .libraries = native_libraries,
    .function_count = 1000,
    .levels = 6,
    .branching = 0.5,
    .hot_spots = 4,
};

const char *language_noun(uint64_t choice)
{
    static const char *const nouns[] = {
        "Account", "Address", "Batch",   "Cache",    "Cart",    "Catalog", "Coupon", "Currency",
        "Cursor",  "Event",   "Filter",  "Index",    "Invoice", "Item",    "Ledger", "Offer",
        "Order",   "Payment", "Policy",  "Price",    "Product", "Query",   "Quote",  "Record",
        "Route",   "Schema",  "Session", "Shipment", "Stock",   "Tax",     "Token",  "User",
    };
    return nouns[choice % (sizeof nouns / sizeof *nouns)];
}

const char *language_verb(uint64_t choice)
{
    static const char *const verbs[] = {
        "apply",  "build", "check",  "collect", "compute", "convert", "decode",   "encode",
        "expand", "fetch", "find",   "format",  "load",    "match",   "merge",    "normalize",
        "parse",  "rank",  "render", "resolve", "score",   "update",  "validate", "visit",
    };
    return verbs[choice % (sizeof verbs / sizeof *verbs)];
}
