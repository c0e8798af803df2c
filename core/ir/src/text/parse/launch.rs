//! Parsing buffers, pipelines, steps and expectations. Each is checked as it is read.

use rustc_hash::FxHashMap;

use super::data::literal_bits;
use super::tokens::{Parsed, Tokens};
use super::{declare, error_at, look_up};
use crate::builder::Operand;
use crate::launch::{
    Binding, Buffer, BufferId, Check, Descriptor, Element, Expectation, Groups, Launch, Pipeline,
    PipelineId, Position, Requirement, SpecId, SpecValue, Step, SubgroupSize, Tolerance, View,
};
use crate::module::Module;
use crate::text::lexer::{Kind, Token};
use crate::types::Scalar;

#[derive(Default)]
pub(super) struct Reader<'a> {
    launch: Launch,
    buffers: FxHashMap<&'a str, BufferId>,
    pipelines: FxHashMap<&'a str, PipelineId>,
    entries: Vec<Token<'a>>,
    data_bytes: usize,
    max_data_bytes: usize,
}

impl Tokens<'_> {
    /// One number of a buffer. For floats, hexadecimal gives the bits.
    fn element(&mut self, element: Element) -> Parsed<u64> {
        let width =
            Scalar::int(8 * element.size() as u32).expect("every element has an integer's width");
        let scalar = match element {
            _ if self.peek().text.starts_with("0x") => width,
            Element::F16 => Scalar::F16,
            Element::F32 => Scalar::F32,
            Element::F64 => Scalar::F64,
            _ => width,
        };
        let text = self.peek().text;
        let bits = literal_bits(self.literal()?.0, scalar);
        bits.ok_or_else(|| self.error(format!("{text} is no {element}")))
    }

    fn amount(&mut self) -> Parsed<f64> {
        match self.literal()?.0 {
            Operand::Int(int @ 0..) => Ok(int as f64),
            Operand::Float(float @ 0.0..) => Ok(float),
            _ => Err(self.error("expected a number that is not negative")),
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(max_data_bytes: usize) -> Self {
        Self { max_data_bytes, ..Self::default() }
    }

    pub fn item(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let read: fn(&mut Self, &mut Tokens<'a>) -> Parsed = match tokens.peek().text {
            "require" => Self::requirement,
            "buffer" => Self::buffer,
            "pipeline" => Self::pipeline,
            "dispatch" => Self::dispatch,
            "address" => Self::address,
            "write" => Self::write,
            "copy" => Self::copy,
            "expect" => Self::expectation,
            _ => {
                return Err(tokens.expected("a declaration such as `global`, `kernel` or `buffer`"));
            }
        };
        tokens.take()?;
        read(self, tokens)
    }

    pub fn finish(self, module: &Module) -> Parsed<Launch> {
        match self.entries.iter().find(|entry| module.entry_point(&entry.content()).is_none()) {
            Some(&entry) => {
                Err(error_at(entry, format!("there is no entry point `{}`", entry.content())))
            }
            None => Ok(self.launch),
        }
    }

    /// `type [number, number * count, ..]`.
    fn data(&mut self, tokens: &mut Tokens<'a>) -> Parsed<(Element, Vec<u8>)> {
        let element: Element = tokens.parse("an element type such as `u32`")?;
        tokens.expect("[")?;
        let (mut bytes, mut first) = (Vec::new(), true);
        while tokens.more(std::mem::take(&mut first), "]")? {
            let bits = tokens.element(element)?;
            let count: usize = if tokens.eat("*")? { tokens.number()? } else { 1 };
            self.data_bytes = self.data_bytes.saturating_add(count.saturating_mul(element.size()));
            if self.data_bytes > self.max_data_bytes {
                return Err(tokens.error(format!(
                    "a file may hold only {} MiB of data",
                    self.max_data_bytes >> 20
                )));
            }
            bytes.extend(bits.to_le_bytes()[..element.size()].repeat(count));
        }
        Ok((element, bytes))
    }

    fn named_buffer(&self, tokens: &mut Tokens<'a>) -> Parsed<BufferId> {
        look_up(&self.buffers, tokens.name()?, "buffer")
    }

    /// `buffer` or `buffer at OFFSET`.
    fn position(&self, tokens: &mut Tokens<'a>) -> Parsed<Position> {
        Ok(Position {
            buffer: self.named_buffer(tokens)?,
            offset: tokens.option("at")?.unwrap_or(0),
        })
    }

    fn requirement(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        self.launch.requires.insert(if tokens.eat("extension")? {
            Requirement::Extension(tokens.string()?)
        } else if tokens.peek().kind == Kind::Text {
            Requirement::Named(tokens.string()?)
        } else {
            Requirement::Feature(tokens.parse("a feature such as `robustBufferAccess`")?)
        });
        Ok(())
    }

    fn buffer(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let name = tokens.name()?;
        let image = tokens.image()?;
        let compared = match tokens.option("compare")? {
            Some(start) => Some(start..tokens.expect("..").and_then(|()| tokens.number())?),
            None => None,
        };
        tokens.expect("=")?;
        let (element, bytes) = self.data(tokens)?;
        let id = self.launch.buffers.push(Buffer {
            compared,
            image,
            ..Buffer::new(name.content(), element, bytes)
        });
        self.launch.check_buffer(id).map_err(|problem| error_at(name, problem))?;
        declare(&mut self.buffers, name, id)
    }

    /// `buffer at OFFSET = buffer at OFFSET`.
    fn address(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let at = self.position(tokens)?;
        tokens.expect("=")?;
        let to = self.position(tokens)?;
        self.launch.buffers[at.buffer].addresses.insert(at.offset, to);
        self.launch.check_address(at.buffer, at.offset).map_err(|problem| tokens.error(problem))
    }

    fn pipeline(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let name = tokens.name()?;
        tokens.expect("=")?;
        let entry = tokens.name()?;
        self.entries.push(entry);
        let mut pipeline = Pipeline::new(name.content(), entry.content());
        tokens.expect("{")?;
        while !tokens.eat("}")? {
            self.setting(tokens, &mut pipeline)?;
        }
        self.launch.check_pipeline(&pipeline).map_err(|problem| error_at(name, problem))?;
        declare(&mut self.pipelines, name, self.launch.pipelines.push(pipeline))
    }

    fn setting(&mut self, tokens: &mut Tokens<'a>, pipeline: &mut Pipeline) -> Parsed {
        if let Ok(descriptor) = tokens.peek().text.parse::<Descriptor>() {
            tokens.take()?;
            let slot = tokens.slot()?;
            tokens.expect("=")?;
            let views = tokens.several(|tokens| {
                let Position { buffer, offset } = self.position(tokens)?;
                Ok(View {
                    buffer,
                    offset,
                    range: tokens.option("range")?,
                    dynamic_offset: tokens.option("dynamic")?,
                    level: tokens.option("level")?.unwrap_or(0),
                })
            })?;
            if pipeline.bindings.insert(slot, Binding { descriptor, views }).is_some() {
                return Err(tokens.error(format!("{slot} is bound twice")));
            }
        } else if tokens.eat("sampler")? {
            let slot = tokens.slot()?;
            tokens.expect("=")?;
            pipeline.samplers.insert(slot, tokens.several(Tokens::sampler)?);
        } else if tokens.eat("address")? {
            tokens.expect("push")?;
            let at = tokens.option("at")?.unwrap_or(0);
            tokens.expect("=")?;
            pipeline.addresses.insert(at, self.position(tokens)?);
        } else if tokens.eat("push")? {
            tokens.expect("=")?;
            pipeline.push_constants = self.data(tokens)?.1;
        } else if let Some(id) =
            if tokens.eat("spec")? { Some(SpecId(tokens.number()?)) } else { None }
        {
            tokens.expect("=")?;
            let element = tokens.parse("an element type such as `u32`")?;
            pipeline
                .specialization
                .insert(id, SpecValue { element, bits: tokens.element(element)? });
        } else if tokens.eat("subgroups")? {
            pipeline.subgroup.full = tokens.eat("full")?;
            pipeline.subgroup.varying = tokens.eat("varying")?;
            pipeline.subgroup.size = match tokens.eat("size")? {
                false => None,
                true if tokens.eat("min")? => Some(SubgroupSize::Min),
                true if tokens.eat("max")? => Some(SubgroupSize::Max),
                true => Some(SubgroupSize::Exactly(tokens.number()?)),
            };
        } else {
            return Err(tokens.expected(
                "a binding such as `storage`, or `push`, `address`, `spec`, `subgroups` or `}`",
            ));
        }
        Ok(())
    }

    fn step(&mut self, tokens: &Tokens<'a>, step: Step) -> Parsed {
        self.launch.check_step(&step).map_err(|problem| tokens.error(problem))?;
        self.launch.steps.push(step);
        Ok(())
    }

    fn dispatch(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let pipeline = look_up(&self.pipelines, tokens.name()?, "pipeline")?;
        let groups = if tokens.eat("indirect")? {
            Groups::Indirect(self.position(tokens)?)
        } else {
            Groups::Direct(tokens.triple()?)
        };
        self.step(tokens, Step::Dispatch { pipeline, groups })
    }

    fn write(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let at = self.position(tokens)?;
        tokens.expect("=")?;
        let (_, bytes) = self.data(tokens)?;
        self.step(tokens, Step::Write { at, bytes })
    }

    fn copy(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let from = self.named_buffer(tokens)?;
        tokens.expect("to")?;
        let to = self.named_buffer(tokens)?;
        self.step(tokens, Step::Copy { from, to })
    }

    fn expectation(&mut self, tokens: &mut Tokens<'a>) -> Parsed {
        let first = tokens.peek();
        let at = self.position(tokens)?;
        let check = if at.offset == 0 && tokens.eat("matches")? {
            let (actual, expected) = (at.buffer, self.named_buffer(tokens)?);
            match tokens.eat("within")? {
                true => Check::Close { actual, expected, limit: tokens.amount()? },
                false => Check::Same { actual, expected },
            }
        } else {
            let relation = tokens.parse("a relation such as `==`, or `matches`")?;
            let (element, bytes) = self.data(tokens)?;
            let values =
                bytes.chunks(element.size()).filter_map(|chunk| element.read(chunk, 0)).collect();
            let tolerance = match if tokens.eat("within")? { Some(tokens.amount()?) } else { None }
            {
                Some(amount) if tokens.eat("%")? => Some(Tolerance::Percent(amount)),
                amount => amount.map(Tolerance::Absolute),
            };
            Check::Values { at, element, relation, tolerance, values }
        };
        let expectation = Expectation { check, line: Some(first.line) };
        self.launch.check_expectation(&expectation).map_err(|problem| error_at(first, problem))?;
        self.launch.expectations.push(expectation);
        Ok(())
    }
}
