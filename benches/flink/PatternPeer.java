import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * The keyed three-step pattern of {@code benches/src/patterns.rs}, on Flink CEP.
 *
 * <p>Each line of stdin is a number of events. It runs a job over so many, and answers with a line:
 * the job's CPU nanoseconds, the number of its matches, and their checksum.
 */
public final class PatternPeer {
    private static final long KEYS = 1_000;
    private static final long EVENTS_A_MILLISECOND = 10;
    private static final long EVENTS_A_WATERMARK = 1_024;
    private static final AtomicLong COUNT = new AtomicLong();
    private static final AtomicLong CHECKSUM = new AtomicLong();

    private PatternPeer() {}

    /** A POJO, so that Flink serialises it without Kryo. */
    public static final class Event {
        public long id;
        public int key;
        public int kind;

        public Event() {}

        static Event numbered(long id) {
            long noise = id * 0x9e3779b97f4a7c15L;
            noise = (noise ^ (noise >>> 29)) * 0xbf58476d1ce4e5b9L;
            Event event = new Event();
            event.id = id;
            event.key = (int) (((noise >>> 32) * KEYS) >>> 32);
            event.kind = (int) (noise >>> 20) & 3;
            return event;
        }

        long millis() {
            return id / EVENTS_A_MILLISECOND;
        }
    }

    /** Advances time once in as many events as make one of Rhea's batches. */
    private static final class Watermarks implements WatermarkGenerator<Event> {
        @Override
        public void onEvent(Event event, long millis, WatermarkOutput output) {
            if (event.id % EVENTS_A_WATERMARK == 0) {
                output.emitWatermark(new Watermark(millis - 1));
            }
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    /** Sums the matches up in place, since the job runs in this JVM. */
    private static final class Tally extends PatternProcessFunction<Event, Long> {
        private static final long serialVersionUID = 1;

        @Override
        public void processMatch(Map<String, List<Event>> match, Context context, Collector<Long> out) {
            long hash = 0;
            for (String step : List.of("a", "b", "c")) {
                hash = Long.rotateLeft((hash ^ match.get(step).get(0).id) * 0x9e3779b97f4a7c15L, 31);
            }
            COUNT.incrementAndGet();
            CHECKSUM.addAndGet(hash);
        }
    }

    private static SimpleCondition<Event> kind(int kind) {
        return SimpleCondition.of(event -> event.kind == kind);
    }

    private static void run(long count) throws Exception {
        Configuration settings = new Configuration();
        for (String key : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host",
                "rest.address", "jobmanager.rpc.address", "taskmanager.host")) {
            settings.setString(key, "127.0.0.1");
        }
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        flink.getConfig().enableObjectReuse();
        WatermarkStrategy<Event> times = WatermarkStrategy.<Event>forGenerator(context -> new Watermarks())
                .withTimestampAssigner((event, previous) -> event.millis());
        DataStream<Event> events = flink.fromSequence(0, count - 1)
                .map(Event::numbered)
                .assignTimestampsAndWatermarks(times)
                .keyBy(event -> event.key);
        Pattern<Event, Event> pattern = Pattern.<Event>begin("a").where(kind(0))
                .followedBy("b").where(kind(1))
                .followedBy("c").where(kind(2))
                .within(Duration.ofSeconds(1));
        CEP.pattern(events, pattern).inEventTime().process(new Tally()).sinkTo(new DiscardingSink<>());
        flink.execute();
    }

    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    public static void main(String[] arguments) throws Exception {
        try (Scanner lines = new Scanner(System.in)) {
            while (lines.hasNextLong()) {
                long events = lines.nextLong();
                long before = cpuNanos();
                run(events);
                long cpu = cpuNanos() - before;
                long count = COUNT.getAndSet(0);
                long checksum = CHECKSUM.getAndSet(0);
                System.out.println(cpu + " " + count + " " + Long.toUnsignedString(checksum));
            }
        }
    }
}
