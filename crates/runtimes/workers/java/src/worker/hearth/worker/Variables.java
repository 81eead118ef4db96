package hearth.worker;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/**
 * Sets environment variables, for which Java has no API. {@code System.getenv} reads a copy made at
 * start, while child processes and native libraries get the C library's {@code environ}.
 */
final class Variables {
  private static final long POINTER_BYTES = Long.BYTES;

  private final Object unsafe;
  private final Method allocate;
  private final Method copy;
  private final Method putAddress;
  private final long startOfArray;

  private Variables() throws ReflectiveOperationException {
    Class<?> type = Class.forName("jdk.internal.misc.Unsafe");
    unsafe = type.getMethod("getUnsafe").invoke(null);
    allocate = type.getMethod("allocateMemory", long.class);
    copy =
        type.getMethod(
            "copyMemory", Object.class, long.class, Object.class, long.class, long.class);
    putAddress = type.getMethod("putAddress", long.class, long.class);
    startOfArray = type.getField("ARRAY_BYTE_BASE_OFFSET").getLong(null);
  }

  static void set(Map<String, String> variables) throws ReflectiveOperationException {
    if (!variables.isEmpty()) {
      javasCopy().putAll(variables);
      new Variables().replaceEnviron(System.getenv());
    }
  }

  @SuppressWarnings("unchecked")
  private static Map<String, String> javasCopy() throws ReflectiveOperationException {
    Map<String, String> readOnly = System.getenv();
    Field wrapped = readOnly.getClass().getDeclaredField("m");
    wrapped.setAccessible(true);
    return (Map<String, String>) wrapped.get(readOnly);
  }

  /** As with {@code setenv}, what was there before is never freed. */
  private void replaceEnviron(Map<String, String> variables) throws ReflectiveOperationException {
    long table = (long) allocate.invoke(unsafe, (variables.size() + 1) * POINTER_BYTES);
    long slot = table;
    for (Map.Entry<String, String> variable : variables.entrySet()) {
      putAddress.invoke(unsafe, slot, nativeString(variable.getKey() + "=" + variable.getValue()));
      slot += POINTER_BYTES;
    }
    putAddress.invoke(unsafe, slot, 0L);
    putAddress.invoke(unsafe, addressOfEnviron(), table);
  }

  private long nativeString(String text) throws ReflectiveOperationException {
    byte[] bytes = (text + "\0").getBytes(StandardCharsets.UTF_8);
    long address = (long) allocate.invoke(unsafe, (long) bytes.length);
    copy.invoke(unsafe, bytes, startOfArray, null, address, (long) bytes.length);
    return address;
  }

  private static long addressOfEnviron() throws ReflectiveOperationException {
    Object libraries =
        Class.forName("jdk.internal.loader.BootLoader")
            .getMethod("getNativeLibraries")
            .invoke(null);
    Method find = libraries.getClass().getMethod("find", String.class);
    long address = (long) find.invoke(libraries, "environ");
    if (address == 0) {
      throw new NoSuchFieldException("the C library's environ");
    }
    return address;
  }
}
