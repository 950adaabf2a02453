import java.lang.management.ManagementFactory;

/** Spends a second of CPU time in one method. */
public class Busy {
    static volatile long sink;

    static void hot() {
        long state = sink | 1;
        for (int i = 0; i < 1_000_000; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
        }
        sink = state;
    }

    static void work() {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 1_000_000_000L;
        while (threads.getCurrentThreadCpuTime() < end) {
            hot();
        }
    }

    public static void main(String[] arguments) {
        new Thread(Busy::work, "busy").start();
    }
}
