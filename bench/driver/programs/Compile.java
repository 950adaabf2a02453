import java.util.Locale;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Usage: java Compile.java SECONDS OUTPUT-FOLDER SOURCE... Runs javac again and again. */
public class Compile {
    public static void main(String[] arguments) {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000L;
        String[] options =
                Stream.concat(Stream.of("-d"), Stream.of(arguments).skip(1)).toArray(String[]::new);
        while (System.nanoTime() < end) {
            int status = ToolProvider.getSystemJavaCompiler().run(null, null, null, options);
            if (status != 0) {
                throw new IllegalStateException(String.format(Locale.ROOT, "javac: %d", status));
            }
        }
    }
}
