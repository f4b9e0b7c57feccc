#pragma once

#include "../checks.h"
#include "core/pickle/input.h"
#include "core/pickle/literals.h"
#include "core/pickle/object.h"
#include "core/pickle/opcodes.h"
#include "core/pickle/reader.h"
#include "core/pickle/stack.h"
#include "core/pickle/writer.h"

namespace ckptscope::pickle {

inline void checkPickle()
{
    // input.h
    hasConstructor<Input, const ByteSource&>();
    hasMethod<const std::string&() const>(&Input::name);
    hasMethod<int64_t() const>(&Input::position);
    hasMethod<std::string_view(int64_t)>(&Input::take);
    hasMethod<std::string()>(&Input::line);
    hasMethod<void(int64_t)>(&Input::skip);

    // literals.h
    hasFunction<Object(std::string_view)>(decimalLiteral);
    hasFunction<Object(std::string_view)>(floatLiteral);
    hasFunction<Object(std::string_view)>(binaryInteger);
    hasFunction<Object(std::string)>(python2String);
    hasFunction<std::string(std::string_view)>(unquote);
    hasFunction<std::string(std::string_view)>(decodeRawUnicode);

    // object.h
    static_assert(countsFromZero(Kind::None, Kind::Bool, Kind::Int, Kind::BigInt, Kind::Float, Kind::String,
                                 Kind::Bytes, Kind::Tuple, Kind::List, Kind::Set, Kind::Dict, Kind::Global, Kind::Call,
                                 Kind::Persistent));
    startsWithFields<Entry, const Object*, const Object*>(&Entry::key, &Entry::value);
    startsWithFields<Object, Kind, bool, int64_t, double, std::string, std::vector<const Object*>, std::vector<Entry>,
                     const Object*, const Object*, const Object*>(
        &Object::kind, &Object::isNew, &Object::integer, &Object::real, &Object::text, &Object::items, &Object::entries,
        &Object::callee, &Object::args, &Object::state);
    hasMethod<bool(Kind) const>(&Object::is);
    hasMethod<bool() const>(&Object::isSequence);
    hasMethod<const Object&(size_t) const>(&Object::item);
    hasMethod<const Object&(size_t) const>(&Object::arg);
    hasMethod<const Object&(std::string_view) const>(&Object::operator[]);
    hasMethod<const Object&(std::string_view) const>(&Object::attribute);
    hasMethod<std::vector<Entry>() const>(&Object::attributes);
    hasMethod<std::string_view() const>(&Object::fullName);
    hasMethod<std::string_view() const>(&Object::shortName);
    hasMethod<std::optional<std::vector<int64_t>>() const>(&Object::integers);
    hasFunction<const Object&()>(none);
    static_assert(std::same_as<decltype(Graph::objects), std::deque<Object>>);
    static_assert(std::same_as<decltype(Graph::root), const Object*>);
    static_assert(std::same_as<decltype(Graph::persistents), std::vector<const Object*>>);
    static_assert(std::same_as<decltype(Graph::bytes), int64_t>);

    // opcodes.h
    static_assert(hasNames(Op::Mark, Op::Stop, Op::Pop, Op::PopMark, Op::Dup, Op::Float, Op::BinFloat, Op::Int,
                           Op::BinInt, Op::BinInt1, Op::Long, Op::BinInt2, Op::None, Op::PersId, Op::BinPersId,
                           Op::Reduce, Op::String, Op::BinString, Op::ShortBinString, Op::Unicode, Op::BinUnicode,
                           Op::Append, Op::Build, Op::Global, Op::Dict, Op::EmptyDict, Op::Appends, Op::Get, Op::BinGet,
                           Op::Inst, Op::LongBinGet, Op::List, Op::EmptyList, Op::Obj, Op::Put, Op::BinPut,
                           Op::LongBinPut, Op::SetItem, Op::Tuple, Op::EmptyTuple, Op::SetItems, Op::Proto, Op::NewObj,
                           Op::Ext1, Op::Ext2, Op::Ext4, Op::Tuple1, Op::Tuple2, Op::Tuple3, Op::NewTrue, Op::NewFalse,
                           Op::Long1, Op::Long4, Op::BinBytes, Op::ShortBinBytes, Op::ShortBinUnicode, Op::BinUnicode8,
                           Op::BinBytes8, Op::EmptySet, Op::AddItems, Op::FrozenSet, Op::NewObjEx, Op::StackGlobal,
                           Op::Memoize, Op::Frame, Op::ByteArray8, Op::NextBuffer, Op::ReadOnlyBuffer));

    // reader.h
    hasFunction<Graph(Input&)>(read);
    hasFunction<Graph(const ByteSource&)>(read);

    // stack.h
    hasConstructor<Stack, const Input&>();
    hasMethod<Graph()>(&Stack::finish);
    hasMethod<void()>(&Stack::pushMark);
    hasMethod<bool() const>(&Stack::isAtMark);
    hasMethod<int64_t() const>(&Stack::remembered);
    hasMethod<void(int64_t)>(&Stack::remember);
    hasMethod<void(int64_t)>(&Stack::recall);
    hasMethod<void(Object&)>(&Stack::pushAgain);
    hasMethod<bool(Object*&, Object)>(&Stack::pushShared);
    hasMethod<Object&(Object)>(&Stack::create);
    hasMethod<bool(Object)>(&Stack::push);
    hasMethod<Object&()>(&Stack::top);
    hasMethod<Object&()>(&Stack::container);
    hasMethod<Object&()>(&Stack::pop);
    hasMethod<std::vector<const Object*>(size_t)>(&Stack::popItems);
    hasMethod<size_t()>(&Stack::popMark);
    hasMethod<void()>(&Stack::requireRoom);
    hasMethod<void(size_t)>(&Stack::spend);
    hasMethod<void(std::string_view) const>(&Stack::fail);
    hasMethod<bool(const Object&)>(&Stack::pushPersistent);

    // writer.h
    hasConstructor<Writer>();
    hasMethod<Writer&(Op)>(&Writer::op);
    hasMethod<Writer&(int64_t)>(&Writer::integer);
    hasMethod<Writer&(double)>(&Writer::real);
    hasMethod<Writer&(std::string_view)>(&Writer::string);
    hasMethod<Writer&(std::string_view, std::string_view)>(&Writer::global);
    hasMethod<Writer&(std::span<const int64_t>)>(&Writer::tuple);
    hasMethod<std::string()>(&Writer::finish);
}

} // namespace ckptscope::pickle
