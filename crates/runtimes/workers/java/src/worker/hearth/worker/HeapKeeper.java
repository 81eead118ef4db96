package hearth.worker;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import javax.management.NotificationEmitter;

/**
 * Collects old garbage before the heap grows for it. Java 17's serial collector does so by itself.
 * Later ones wait for the heap's maximum, which in a pooled JVM is far beyond the function's limit.
 */
final class HeapKeeper {
  private static final String SERIAL_OLD_GENERATION = "Tenured Gen";
  private static final long LEAST_ROOM = 16 * 1024 * 1024;

  private HeapKeeper() {}

  static void start() {
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getName().equals(SERIAL_OLD_GENERATION)) {
        NotificationEmitter memory = (NotificationEmitter) ManagementFactory.getMemoryMXBean();
        memory.addNotificationListener((exceeded, nothing) -> collect(pool), null, null);
        leaveRoom(pool);
      }
    }
  }

  /** No further notice comes while the threshold stays exceeded. */
  private static void collect(MemoryPoolMXBean pool) {
    do {
      System.gc();
    } while (leaveRoom(pool) && pool.isUsageThresholdExceeded());
  }

  /** Returns false near the heap's maximum, where the collector acts by itself. */
  private static boolean leaveRoom(MemoryPoolMXBean pool) {
    long alive = pool.getUsage().getUsed();
    long threshold = alive + Math.max(LEAST_ROOM, alive / 2);
    long most = pool.getUsage().getMax();
    pool.setUsageThreshold(Math.min(threshold, most));
    return threshold < most;
  }
}
