import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.Deflater;

/** Computes, allocates, and waits for a monitor, a lock and nothing, for so many CPU seconds. */
public class Work {
    static volatile long sink;
    static final List<long[]> kept = new ArrayList<>();

    static void hot() {
        long state = sink | 1;
        for (int i = 0; i < 1_000_000; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
        }
        sink = state;
    }

    static void compute(double seconds) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (threads.getCurrentThreadCpuTime() < end) {
            hot();
        }
    }

    static void allocate() {
        for (int i = 0; i < 4000; i++) {
            kept.add(new long[1000]);
        }
        new Deflater().end(); // calls malloc
    }

    /** Starts a thread, and keeps it waiting for a while. */
    static Thread stall(Runnable task, Thread.State state) throws InterruptedException {
        Thread thread = new Thread(task, "waiter");
        thread.start();
        while (thread.getState() != state) {
            Thread.sleep(5);
        }
        Thread.sleep(60);
        return thread;
    }

    static synchronized void enter() {
        sink++;
    }

    static void contend() throws InterruptedException {
        Thread waiter;
        synchronized (Work.class) {
            waiter = stall(Work::enter, Thread.State.BLOCKED);
        }
        waiter.join();
        var lock = new ReentrantLock();
        lock.lock();
        waiter = stall(lock::lock, Thread.State.WAITING);
        lock.unlock();
        waiter.join();
        LockSupport.parkNanos(50_000_000);
    }

    public static void main(String[] arguments) throws InterruptedException {
        double seconds = Double.parseDouble(System.getProperty("seconds", "0.6"));
        Thread busy = new Thread(() -> compute(seconds), "busy \u00e9");
        busy.start();
        allocate();
        contend();
        busy.join();
    }
}
