import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** The keyed sums of {@code benches/src/windows.rs}, on Flink's DataStream API. */
public final class WindowPeer {
    private static final Duration SLIDE = Duration.ofMillis(100);
    private static final long SLIDES = 10;

    private WindowPeer() {}

    /** A POJO, so that Flink serialises it without Kryo. */
    public static final class Reading {
        public long nanos;
        public int sensor;
        public double value;

        public Reading() {}

        Reading(long nanos, int sensor, double value) {
            this.nanos = nanos;
            this.sensor = sensor;
            this.value = value;
        }

        static Reading numbered(long n) {
            long noise = Peer.scramble(n);
            return new Reading(n * 1_000, Peer.keyOf(noise), noise & 0xff);
        }
    }

    static DataStream<Long> tumbling(DataStream<Long> numbers) {
        return hashes(numbers, TumblingEventTimeWindows.of(SLIDE));
    }

    static DataStream<Long> sliding(DataStream<Long> numbers) {
        return hashes(numbers, SlidingEventTimeWindows.of(SLIDE.multipliedBy(SLIDES), SLIDE));
    }

    /** A hash for each sum. A window keeps one accumulator, not its readings. */
    private static DataStream<Long> hashes(DataStream<Long> numbers, WindowAssigner<Object, TimeWindow> windows) {
        WatermarkStrategy<Reading> times = Peer.<Reading>inOrder()
                .withTimestampAssigner((reading, previous) -> reading.nanos / 1_000_000);
        return numbers.map(Reading::numbered)
                .assignTimestampsAndWatermarks(times)
                .keyBy(reading -> reading.sensor)
                .window(windows)
                .aggregate(new Sum())
                .map(sum -> Peer.scramble(((long) sum.sensor << 32) ^ (long) sum.value));
    }

    private static final class Sum implements AggregateFunction<Reading, Reading, Reading> {
        private static final long serialVersionUID = 1;

        @Override
        public Reading createAccumulator() {
            return new Reading();
        }

        @Override
        public Reading add(Reading reading, Reading sum) {
            sum.sensor = reading.sensor;
            sum.value += reading.value;
            return sum;
        }

        @Override
        public Reading getResult(Reading sum) {
            return sum;
        }

        @Override
        public Reading merge(Reading sum, Reading other) {
            return add(other, sum);
        }
    }
}
