import java.util.List;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * Runs jobs for {@code benches/src/flink.rs}.
 *
 * <p>Each line of stdin is a job's name and a number of events. It answers with a line: the job's
 * CPU nanoseconds, and the sum of its results' hashes.
 */
public final class Peer {
    private static final long KEYS = 1_000;
    private static final long EVENTS_A_WATERMARK = 1_024;
    /** Summed in place, since the job runs in this JVM. */
    private static final AtomicLong CHECKSUM = new AtomicLong();

    private Peer() {}

    /** Advances time once in as many events as make one of Rhea's batches. */
    private static final class Watermarks<T> implements WatermarkGenerator<T> {
        private long seen;

        @Override
        public void onEvent(T event, long millis, WatermarkOutput output) {
            if (seen++ % EVENTS_A_WATERMARK == 0) {
                output.emitWatermark(new Watermark(millis - 1));
            }
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    static <T> WatermarkStrategy<T> inOrder() {
        return WatermarkStrategy.forGenerator(context -> new Watermarks<>());
    }

    /** As in {@code benches/peers/src/noise.rs}. */
    static long scramble(long n) {
        long noise = n * 0x9e3779b97f4a7c15L;
        return (noise ^ (noise >>> 29)) * 0xbf58476d1ce4e5b9L;
    }

    static int keyOf(long noise) {
        return (int) (((noise >>> 32) * KEYS) >>> 32);
    }

    private static void run(String job, long events) throws Exception {
        Configuration settings = new Configuration();
        for (String key : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host",
                "rest.address", "jobmanager.rpc.address", "taskmanager.host")) {
            settings.setString(key, "127.0.0.1");
        }
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        flink.getConfig().enableObjectReuse();
        DataStream<Long> numbers = flink.fromSequence(0, events - 1);
        DataStream<Long> hashes = switch (job) {
            case "pattern" -> PatternPeer.hashes(numbers);
            case "tumbling" -> WindowPeer.tumbling(numbers);
            case "sliding" -> WindowPeer.sliding(numbers);
            default -> throw new IllegalArgumentException("no job is named " + job);
        };
        hashes.map(hash -> CHECKSUM.addAndGet(hash)).sinkTo(new DiscardingSink<>());
        flink.execute();
    }

    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    public static void main(String[] arguments) throws Exception {
        try (Scanner words = new Scanner(System.in)) {
            while (words.hasNext()) {
                String job = words.next();
                long events = words.nextLong();
                long before = cpuNanos();
                run(job, events);
                long cpu = cpuNanos() - before;
                System.out.println(cpu + " " + Long.toUnsignedString(CHECKSUM.getAndSet(0)));
            }
        }
    }
}
