package hearth.worker.loading;

import hearth.worker.frames.Failure;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.jar.Manifest;

/** Loads a function's classes before the worker's, apart from those of a shared {@link Library}. */
public final class FunctionLoader extends URLClassLoader {
  private static final String SERVICES = "META-INF/services/";

  static {
    registerAsParallelCapable();
  }

  private final List<Root> roots;
  private final List<CodeSource> sources = new ArrayList<>();
  private final List<String> shared = new ArrayList<>(List.of("java/"));
  private final List<String> hidden = new ArrayList<>();
  private final List<String> relinked = new ArrayList<>();
  private UnaryOperator<byte[]> rewrite = UnaryOperator.identity();

  public FunctionLoader(Path code, List<Library> libraries) throws IOException, Failure {
    super(new URL[0], FunctionLoader.class.getClassLoader());
    roots = ClassPath.of(code);
    for (Root root : roots) {
      URL url = root.url();
      addURL(url);
      sources.add(new CodeSource(url, (CodeSigner[]) null));
    }
    for (Library library : libraries) {
      if (bringsOwn(library)) {
        hidden.addAll(library.parts());
        relinked.addAll(library.dependents());
      } else {
        shared.addAll(library.parts());
      }
    }
  }

  public boolean bringsOwn(Library library) {
    return library.signs().stream().anyMatch(sign -> rootWith(sign) >= 0);
  }

  /** Has the function's classes go through {@code rewrite}. Call it before any is loaded. */
  public void rewriteWith(UnaryOperator<byte[]> rewrite) {
    this.rewrite = rewrite;
  }

  public boolean hasClass(String name) {
    return rootWith(fileOf(name)) >= 0;
  }

  /** The function's classes that refer to {@code type}. This reads them all. */
  public List<String> classesThatName(Class<?> type) throws IOException {
    String wanted = type.getName().replace('.', '/');
    List<String> found = new ArrayList<>();
    for (Root root : roots) {
      for (String file : root.names()) {
        if (file.endsWith(".class") && !file.contains("-") && Bytes.hold(root.read(file), wanted)) {
          found.add(file.substring(0, file.lastIndexOf('.')).replace('/', '.'));
        }
      }
    }
    return found.stream().filter(name -> !name.equals(type.getName())).distinct().sorted().toList();
  }

  /** What to add to an error about a missing class, if the code was never compiled. */
  public String adviceOnSource() throws IOException {
    return roots.get(0).names().stream().noneMatch(file -> file.endsWith(".class"))
            && roots.size() == 1
        ? "; it has no classes at all, and source is built only if it is a Package's source"
        : "";
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      try {
        return loaded != null ? loaded : choose(name, fileOf(name));
      } catch (IOException error) {
        throw new ClassNotFoundException(name, error);
      }
    }
  }

  private Class<?> choose(String name, String file) throws ClassNotFoundException, IOException {
    if (startsWithAny(file, relinked)) {
      return relink(name, file);
    }
    int root = file.startsWith("java/") ? -1 : rootWith(file);
    if (root >= 0) {
      Class<?> preferred = startsWithAny(file, shared) ? ofWorker(name) : ofJdk(name);
      return preferred != null ? preferred : define(name, file, root);
    }
    if (startsWithAny(file, hidden)) {
      throw new ClassNotFoundException(name);
    }
    return getParent().loadClass(name);
  }

  private Class<?> relink(String name, String file) throws ClassNotFoundException, IOException {
    int root = rootWith(file);
    if (root >= 0 && !startsWithAny(file, shared)) {
      return define(name, file, root);
    }
    boolean isOffered = !startsWithAny(file, hidden);
    try (InputStream content = isOffered ? getParent().getResourceAsStream(file) : null) {
      if (content != null) {
        byte[] bytes = content.readAllBytes();
        return defineClass(name, bytes, 0, bytes.length);
      }
    }
    if (root < 0) {
      throw new ClassNotFoundException(name);
    }
    return define(name, file, root);
  }

  private Class<?> define(String name, String file, int root) throws IOException {
    describePackage(name.substring(0, Math.max(0, name.lastIndexOf('.'))), roots.get(root));
    byte[] bytes = rewrite.apply(roots.get(root).read(file));
    return defineClass(name, bytes, 0, bytes.length, sources.get(root));
  }

  /** Libraries read their own version from their package. */
  private void describePackage(String name, Root root) throws IOException {
    synchronized (roots) {
      Manifest manifest = getDefinedPackage(name) == null ? root.manifest() : null;
      if (manifest != null) {
        definePackage(name, manifest, null);
      }
    }
  }

  private Class<?> ofWorker(String name) {
    try {
      return getParent().loadClass(name);
    } catch (ClassNotFoundException absent) {
      return null;
    }
  }

  /** Old libraries bring copies of such packages as org.w3c.dom. */
  private static Class<?> ofJdk(String name) {
    try {
      return getPlatformClassLoader().loadClass(name);
    } catch (ClassNotFoundException absent) {
      return null;
    }
  }

  @Override
  public URL getResource(String name) {
    URL workers = isHidden(name) ? null : getParent().getResource(name);
    URL own = workers != null && startsWithAny(name, shared) ? null : findResource(name);
    return own != null ? own : workers;
  }

  @Override
  public Enumeration<URL> getResources(String name) throws IOException {
    List<URL> urls = Collections.list(findResources(name));
    if (!isHidden(name)) {
      urls.addAll(Collections.list(getParent().getResources(name)));
    }
    return Collections.enumeration(urls);
  }

  /** A list of services is hidden with the interface that it is for. */
  private boolean isHidden(String resource) {
    boolean isServices = resource.startsWith(SERVICES);
    String file = isServices ? fileOf(resource.substring(SERVICES.length())) : resource;
    return startsWithAny(file, hidden);
  }

  /** The index of the first root that has it, or -1. */
  private int rootWith(String file) {
    for (int at = 0; at < roots.size(); at++) {
      if (roots.get(at).has(file)) {
        return at;
      }
    }
    return -1;
  }

  private static String fileOf(String className) {
    return className.replace('.', '/') + ".class";
  }

  private static boolean startsWithAny(String name, List<String> starts) {
    for (String start : starts) {
      if (name.startsWith(start)) {
        return true;
      }
    }
    return false;
  }
}
