import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** The keyed three-step pattern of {@code benches/src/patterns.rs}, on Flink CEP. */
public final class PatternPeer {
    private static final long EVENTS_A_MILLISECOND = 10;

    private PatternPeer() {}

    /** A POJO, so that Flink serialises it without Kryo. */
    public static final class Event {
        public long id;
        public int key;
        public int kind;

        public Event() {}

        static Event numbered(long id) {
            long noise = Peer.scramble(id);
            Event event = new Event();
            event.id = id;
            event.key = Peer.keyOf(noise);
            event.kind = (int) (noise >>> 20) & 3;
            return event;
        }

        long millis() {
            return id / EVENTS_A_MILLISECOND;
        }
    }

    private static final class Hash extends PatternProcessFunction<Event, Long> {
        private static final long serialVersionUID = 1;

        @Override
        public void processMatch(Map<String, List<Event>> match, Context context, Collector<Long> out) {
            long hash = 0;
            for (String step : List.of("a", "b", "c")) {
                hash = Long.rotateLeft((hash ^ match.get(step).get(0).id) * 0x9e3779b97f4a7c15L, 31);
            }
            out.collect(hash);
        }
    }

    private static SimpleCondition<Event> kind(int kind) {
        return SimpleCondition.of(event -> event.kind == kind);
    }

    /** A hash for each match. */
    static DataStream<Long> hashes(DataStream<Long> numbers) {
        WatermarkStrategy<Event> times = Peer.<Event>inOrder()
                .withTimestampAssigner((event, previous) -> event.millis());
        DataStream<Event> events = numbers.map(Event::numbered)
                .assignTimestampsAndWatermarks(times)
                .keyBy(event -> event.key);
        Pattern<Event, Event> pattern = Pattern.<Event>begin("a").where(kind(0))
                .followedBy("b").where(kind(1))
                .followedBy("c").where(kind(2))
                .within(Duration.ofSeconds(1));
        return CEP.pattern(events, pattern).inEventTime().process(new Hash());
    }
}
