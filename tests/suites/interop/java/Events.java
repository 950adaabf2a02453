import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import one.profiler.AsyncProfiler;
import one.profiler.Counter;

/**
 * Usage: Events LIBRARY FOLDER NAME=OPTIONS...
 *
 * <p>Profiles mixed work once for each NAME. It writes NAME-1.otlp halfway, and at the end
 * NAME-2.otlp and the same recording as NAME.collapsed.
 */
public class Events {
    static final List<Object> kept = new ArrayList<>();

    static void work() {
        for (int i = 0; i < 20; i++) {
            synchronized (kept) {
                kept.add(new byte[300_000]);
                kept.add(ByteBuffer.allocateDirect(10_000));
                Busy.hot();
            }
        }
    }

    static void workInTwoThreads() throws InterruptedException {
        Thread other = new Thread(Events::work);
        synchronized (kept) { // so that at least one wait is certain
            other.start();
            while (other.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
            Thread.sleep(5);
        }
        work();
        other.join();
    }

    public static void main(String[] arguments) throws Exception {
        AsyncProfiler profiler = AsyncProfiler.getInstance(arguments[0]);
        for (String run : List.of(arguments).subList(2, arguments.length)) {
            String path = arguments[1] + "/" + run.split("=", 2)[0];
            profiler.execute("start," + run.split("=", 2)[1]);
            workInTwoThreads();
            profiler.execute("dump,otlp,total,file=" + path + "-1.otlp");
            workInTwoThreads();
            profiler.stop();
            profiler.execute("dump,otlp,total,file=" + path + "-2.otlp");
            Files.writeString(Path.of(path + ".collapsed"), profiler.dumpCollapsed(Counter.TOTAL));
            kept.clear();
        }
    }
}
