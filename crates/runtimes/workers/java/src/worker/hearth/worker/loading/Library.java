package hearth.worker.loading;

import java.util.List;

/**
 * A library that the worker offers. A function gets either all of the worker's copy or none, since
 * parts of two versions do not work together. All names are those of files in a jar.
 *
 * @param signs files, any of which shows that the function has a copy of its own
 * @param parts how the names of the library's files start
 * @param dependents the same for the worker's classes that must then be linked to that copy
 */
public record Library(List<String> signs, List<String> parts, List<String> dependents) {}
