namespace Hearth.Build;

/// <summary>The build cannot go on, for a reason that the message gives in full.</summary>
internal sealed class BuildException(string message) : Exception(message);

/// <summary>Hearth.Build SOURCE RESULT [PROJECT] [OPTIONS OF dotnet publish]. It may change SOURCE.</summary>
internal static class Program
{
    private static int Main(string[] arguments)
    {
        try
        {
            return arguments is [var source, var result, .. var options]
                ? Build(new Source(source), Path.GetFullPath(result), options)
                : throw new BuildException("name the source's folder and the result's");
        }
        catch (Exception error) when (error is BuildException or IOException or UnauthorizedAccessException)
        {
            Console.WriteLine($"error: {error.Message}");
            return 1;
        }
    }

    private static int Build(Source source, string result, string[] options)
    {
        var projects = source.Projects();
        if (projects is [] && source.Language() is null)
        {
            return KeepAssemblies(source);
        }
        projects = projects is [] ? [Project.Default(source)] : projects;
        var (main, rest) = options is [var first, .. var others] && Project.IsProject(first)
            ? (NamedProject(first, projects, source), others)
            : (MainProject(projects, source), options);

        var sdk = new Sdk();
        var shared = source.SharedSettings().ToList();
        var files = projects.Concat(shared).ToList();
        files.ForEach(file => Retargeting.Apply(file, sdk));
        if (rest is [] && shared is [] && PlainProject.From(main, source) is { } plain)
        {
            return Compiler.Run(plain, source, sdk, result);
        }
        files.ForEach(file => file.Save());
        return Publisher.Run(main, source, sdk, result, [.. Publisher.Sources(files, sdk), .. rest]);
    }

    private static Project NamedProject(string name, List<Project> projects, Source source) =>
        projects.Find(project => project.File == Path.GetFullPath(name, source.Folder))
        ?? throw new BuildException($"the source has no project {name}");

    private static int KeepAssemblies(Source source)
    {
        if (!Directory.EnumerateFiles(source.Folder, "*.dll", SearchOption.AllDirectories).Any())
        {
            throw new BuildException("the source has no project, no .cs, .fs or .vb file, and no .dll");
        }
        Console.WriteLine("there is nothing to compile, so the assemblies are deployed as they are");
        return 0;
    }

    /// <summary>The outermost one that is no test and that no other refers to.</summary>
    private static Project MainProject(List<Project> projects, Source source)
    {
        var products = projects.Where(project => !project.IsTest).ToList();
        var referenced = products.SelectMany(project => project.ReferencedProjects()).ToHashSet();
        var outermost = products
            .Where(project => !referenced.Contains(project.File))
            .GroupBy(project => project.File.Count(letter => letter == '/'))
            .MinBy(depth => depth.Key)?.ToList();
        if (outermost is [var only])
        {
            return only;
        }
        var names = (outermost ?? projects).Select(project => source.Relative(project.File)).ToList();
        throw new BuildException(
            $"it is unclear which project is the function: {string.Join(", ", names)}. "
            + $"Name it in the build's command, as in `build {names[0]}`");
    }
}
