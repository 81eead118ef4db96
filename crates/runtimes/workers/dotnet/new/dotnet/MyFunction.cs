using Fission.DotNet.Common;

public class MyFunction
{
    public object Execute(FissionContext context)
    {
        var name = context.Arguments.GetValueOrDefault("name", "world");
        Console.WriteLine($"greeting {name}");
        return $"Hello, {name}!\n";
    }
}
