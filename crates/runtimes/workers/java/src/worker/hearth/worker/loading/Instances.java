package hearth.worker.loading;

import hearth.worker.frames.Failure;
import java.lang.reflect.Constructor;
import java.lang.reflect.Modifier;

/** Makes the one object that serves a function's calls. */
public final class Instances {
  private Instances() {}

  public static Object of(Class<?> type) throws ReflectiveOperationException, Failure {
    if (Modifier.isAbstract(type.getModifiers())) {
      throw new Failure("the class " + type.getName() + " is abstract; name one that extends it");
    }
    try {
      Constructor<?> constructor = type.getDeclaredConstructor();
      constructor.setAccessible(true);
      return constructor.newInstance();
    } catch (NoSuchMethodException absent) {
      throw new Failure("the class " + type.getName() + " needs a constructor with no arguments");
    }
  }
}
