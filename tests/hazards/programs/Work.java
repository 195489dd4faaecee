/** Threads, garbage, a child process, and faults that the JVM turns into exceptions. */
public class Work {
    static int dive(int depth) {
        return dive(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        long length = java.util.stream.IntStream.range(0, 200000).parallel()
            .mapToLong(i -> Integer.toString(i).length()).sum();
        int caught = 0;
        for (int i = 0; i < 20000; i++) {
            try {
                length += (i % 1000 == 999 ? null : "text").length();
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        try {
            dive(0);
        } catch (StackOverflowError expected) {
            caught++;
        }
        System.gc();
        int status = new ProcessBuilder("sh", "-c", "exit 3").start().waitFor();
        System.out.println(length + " " + caught + " " + status);
    }
}
