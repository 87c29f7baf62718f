/* One end of a hop over Cyclone DDS: `hop send|receive SETTINGS.xml`.
 *
 * Orders, items and answers are those of benches/src/transport/series.rs. Delivery is reliable and
 * keeps every item. The receiver reads in a listener, on the thread that received the data. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <dds/dds.h>

#include "item.h"

enum { STAMPED = 1000, WORD = 8, TAKEN_AT_ONCE = 16, QUEUED = 10000 };

struct meter {
  /* Kept between takes, so that Cyclone fills the same buffers again. */
  Item items[TAKEN_AT_ONCE];
  uint64_t checksum;
  uint64_t latencies[STAMPED];
  size_t measured;
};

static int32_t must(int32_t outcome, const char *what) {
  if (outcome < 0) {
    fprintf(stderr, "cannot %s: %s\n", what, dds_strretcode(outcome));
    exit(EXIT_FAILURE);
  }
  return outcome;
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
}

static uint64_t word(const Item *item, size_t at) {
  uint64_t value;
  memcpy(&value, item->bytes._buffer + at * WORD, WORD);
  return value;
}

static void arrived(struct meter *meter, const Item *item) {
  if (word(item, 0) != 0 && meter->measured < STAMPED) {
    meter->latencies[meter->measured++] = now() - word(item, 0);
  }
  uint64_t sum = 0;
  for (size_t at = 1; at < item->bytes._length / WORD; at++) {
    sum += word(item, at);
  }
  meter->checksum = meter->checksum * 31 + sum;
  if (word(item, 1) == 0) {
    printf("%" PRIu32 " %" PRIu64 " %" PRIu64, item->bytes._length, meter->checksum, now());
    for (size_t at = 0; at < meter->measured; at++) {
      printf(" %" PRIu64, meter->latencies[at]);
    }
    puts("");
    fflush(stdout);
    meter->checksum = meter->measured = 0;
  }
}

static void on_data(dds_entity_t reader, void *state) {
  struct meter *meter = state;
  void *places[TAKEN_AT_ONCE];
  dds_sample_info_t infos[TAKEN_AT_ONCE];
  for (size_t at = 0; at < TAKEN_AT_ONCE; at++) {
    places[at] = &meter->items[at];
  }
  int32_t taken;
  do {
    taken = must(dds_take(reader, places, infos, TAKEN_AT_ONCE, TAKEN_AT_ONCE), "take");
    for (int32_t at = 0; at < taken; at++) {
      if (infos[at].valid_data) {
        arrived(meter, &meter->items[at]);
      }
    }
  } while (taken == TAKEN_AT_ONCE);
}

static void receive_all(dds_entity_t participant, dds_entity_t topic) {
  static struct meter meter;
  dds_listener_t *listener = dds_create_listener(&meter);
  dds_lset_data_available(listener, on_data);
  must(dds_create_reader(participant, topic, NULL, listener), "make a reader");
  dds_delete_listener(listener);
  puts("");
  fflush(stdout);
  while (getchar() != EOF) {
  }
}

static void send_series(dds_entity_t writer, uint32_t size, uint64_t count, int64_t gap_us) {
  static uint64_t *words;
  static uint32_t filled;
  if (size != filled) {
    words = dds_realloc(words, filled = size);
    for (uint64_t at = 2; at < size / WORD; at++) {
      words[at] = at * UINT64_C(0x9E3779B97F4A7C15);
    }
  }
  Item item = {.bytes = {._maximum = size, ._length = size, ._buffer = (uint8_t *)words}};
  while (count-- > 0) {
    words[1] = count;
    words[0] = count < STAMPED ? now() : 0;
    must(dds_write(writer, &item), "write");
    /* Writes are batched, which a flood of small items needs. Any other leaves at once. */
    if (gap_us > 0 || count == 0) {
      dds_write_flush(writer);
      dds_sleepfor(DDS_USECS(gap_us));
    }
  }
}

static void send_all(dds_entity_t participant, dds_entity_t topic) {
  dds_write_set_batch(true);
  dds_entity_t writer = must(dds_create_writer(participant, topic, NULL, NULL), "make a writer");
  dds_publication_matched_status_t matched = {0};
  while (matched.current_count == 0) {
    dds_sleepfor(DDS_MSECS(10));
    must(dds_get_publication_matched_status(writer, &matched), "find the reader");
  }
  uint32_t size;
  uint64_t count;
  int64_t gap_us;
  while (scanf("%" SCNu32 " %" SCNu64 " %" SCNd64 " %*d", &size, &count, &gap_us) == 3) {
    send_series(writer, size, count, gap_us);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: hop send|receive SETTINGS.xml\n", stderr);
    return EXIT_FAILURE;
  }
  must(dds_create_domain(0, argv[2]), "read the settings");
  dds_entity_t participant = must(dds_create_participant(0, NULL, NULL), "join the domain");
  dds_qos_t *qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_SECS(30));
  dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
  dds_qset_resource_limits(qos, QUEUED, DDS_LENGTH_UNLIMITED, DDS_LENGTH_UNLIMITED);
  dds_entity_t topic = must(dds_create_topic(participant, &Item_desc, "hop", qos, NULL), "make a topic");
  dds_delete_qos(qos);
  (strcmp(argv[1], "send") == 0 ? send_all : receive_all)(participant, topic);
  return EXIT_SUCCESS;
}
