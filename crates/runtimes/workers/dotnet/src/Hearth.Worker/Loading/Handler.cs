using System.Reflection;
using System.Runtime.CompilerServices;

namespace Hearth.Worker;

/// <summary>A function's method.</summary>
internal sealed class Handler
{
    private readonly MethodInfo _method;
    private readonly int _arity;

    /// <param name="arguments">The types on offer. The method may take fewer.</param>
    public Handler(Type type, string name, Type[] arguments)
    {
        Class = type;
        _method = Find(type, name, arguments) ?? throw new LoadException(
            $"the class {type} has no public method {name}({string.Join(", ", arguments.Select(it => it.FullName))}), "
            + "nor one with fewer of those parameters");
        _arity = _method.GetParameters().Length;
        if (_method.ReturnType == typeof(void) && _method.IsDefined(typeof(AsyncStateMachineAttribute)))
        {
            throw new LoadException($"{type}.{name} is async void, which cannot be awaited; make it return Task");
        }
        // A static constructor that throws would fail every call.
        RuntimeHelpers.RunClassConstructor(type.TypeHandle);
    }

    public Type Class { get; }
    public bool IsStatic => _method.IsStatic;

    public static MethodInfo? Find(Type type, string name, Type[] arguments) => type
        .GetMember(name, MemberTypes.Method, BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static)
        .Cast<MethodInfo>()
        .Where(method => Takes(method, arguments))
        .MaxBy(method => method.GetParameters().Length);

    /// <summary>Makes a new instance for each call, as both platforms do.</summary>
    public Func<object?> PlainFactory()
    {
        if (IsStatic)
        {
            return () => null;
        }
        return Class.IsAbstract || Class.GetConstructor(Type.EmptyTypes) is null
            ? throw new LoadException($"the class {Class} needs a public constructor with no parameters")
            : () => Activator.CreateInstance(Class);
    }

    /// <summary>Gives the method's result, awaited if it is a task.</summary>
    public async Task<object?> Call(object? instance, object[] arguments)
    {
        var result = _method.Invoke(instance, arguments[.._arity]);
        if (AsTask(result) is not { } task)
        {
            return result;
        }
        await task;
        return task is Task<object?> common ? common.Result : ResultOf(task);
    }

    private static bool Takes(MethodInfo method, Type[] arguments)
    {
        var parameters = method.GetParameters();
        return !method.ContainsGenericParameters
            && parameters.Length <= arguments.Length
            && parameters.All(parameter => Fits(parameter.ParameterType, arguments[parameter.Position]));
    }

    /// <summary>A parameter may be narrower, as FissionHttpContext is for a function that only HTTP calls.</summary>
    private static bool Fits(Type parameter, Type argument) =>
        parameter.IsAssignableFrom(argument) || parameter.IsSubclassOf(argument);

    private static Task? AsTask(object? result) => result switch
    {
        Task task => task,
        ValueTask task => task.AsTask(),
        ValueType when result.GetType() is { IsGenericType: true } type
            && type.GetGenericTypeDefinition() == typeof(ValueTask<>) =>
            (Task?)type.GetMethod(nameof(ValueTask.AsTask))!.Invoke(result, null),
        _ => null,
    };

    /// <summary>An `async Task` method's task has a result too, of a type that stands for none.</summary>
    private static object? ResultOf(Task task) =>
        task.GetType().GetProperty("Result") is { PropertyType.Name: not "VoidTaskResult" } result
            ? result.GetValue(task)
            : null;
}
