import io.pyroscope.PyroscopeAsyncProfiler;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** Works within a span and under a label of Pyroscope's agent, until it gets input. */
public class Labelled {
    static void serve() {
        var profiler = PyroscopeAsyncProfiler.getAsyncProfiler();
        profiler.setTracingContext(
                0xf0f067aa0ba902b7L, Pyroscope.LabelsWrapper.registerConstant("GET /cart"));
        profiler.setTraceId(0x0af7651916cd43ddL, 0x8448eb211c80319cL);
        Work.compute(0.1);
        profiler.setTracingContext(0, 0);
        profiler.setTraceId(0, 0);
    }

    public static void main(String[] arguments) throws Exception {
        while (System.in.available() == 0) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/cart"), Labelled::serve);
            Work.allocate();
            Work.kept.clear();
            Work.contend();
        }
    }
}
