//! `PIPELINE` and what it holds.

use warpcheck_ir::EntityRef;
use warpcheck_ir::launch::{
    Binding, BufferId, Descriptor, Pipeline, ShaderId, Slot, SpecId, SpecValue, SubgroupControl,
    SubgroupSize, View,
};

use super::{Parser, types};
use crate::error::{Error, Result};
use crate::number::{self, Hex};
use crate::source::Source;
use crate::tokens::unexpected;

impl Parser<'_> {
    pub(super) fn pipeline(&mut self, keyword: &str) -> Result {
        let line = self.tokens.line();
        if keyword == "PIPELINE" {
            match self.tokens.word("a pipeline type")? {
                "compute" => {}
                kind @ ("graphics" | "raytracing") => {
                    return Err(Error::unsupported(format!(
                        "{kind} pipelines; only compute is run"
                    )));
                }
                word => return Err(unexpected(word, "compute")),
            }
        }
        let name = self.tokens.word("the pipeline's name")?;
        let (mut pipeline, mut source) = (Pipeline::new(name, "main"), None);
        if keyword == "DERIVE_PIPELINE" {
            self.tokens.expect("FROM")?;
            pipeline =
                self.draft.launch.pipelines[*self.pipelines.named(&mut self.tokens)?].clone();
            pipeline.name = name.into();
            source = Some(self.draft.sources[pipeline.shader.index()].clone());
        }
        self.tokens.end()?;
        while let Some(keyword) = self.tokens.next_in("PIPELINE", line)? {
            match keyword {
                "ATTACH" => source = Some(self.attach(&mut pipeline)?),
                "BIND" => self.bind(&mut pipeline)?,
                "SUBGROUP" => self.subgroup(&mut pipeline.subgroup)?,
                "SHADER_OPTIMIZATION" => {
                    let early = || Error::invalid("SHADER_OPTIMIZATION must follow ATTACH");
                    source.as_mut().ok_or_else(early)?.optimizations = self.optimizations()?;
                }
                // It has no effect on a compute pipeline.
                "FRAMEBUFFER_SIZE" => {
                    self.tokens.u32("a width")?;
                    self.tokens.u32("a height")?;
                }
                "COMPILE_OPTIONS" | "SET" | "VERTEX_DATA" | "INDEX_DATA" => {
                    return Err(Error::unsupported(format!("{keyword} in a pipeline")));
                }
                _ => return Err(unexpected(keyword, "ATTACH, BIND, SUBGROUP or END")),
            }
            self.tokens.end()?;
        }
        let source = source.ok_or_else(|| Error::invalid("the pipeline has no shader").at(line))?;
        self.draft.spend(source.text.len() + pipeline.push_constants.len())?;
        let sources = &mut self.draft.sources;
        let index = sources.iter().position(|known| *known == source).unwrap_or(sources.len());
        sources.extend((index == sources.len()).then_some(source));
        pipeline.shader = ShaderId::new(index);
        self.pipelines.declare(name, self.draft.launch.pipelines.push(pipeline))
    }

    fn attach(&mut self, pipeline: &mut Pipeline) -> Result<Source> {
        let source = self.shaders.named(&mut self.tokens)?.clone();
        while let Some(keyword) = self.tokens.next() {
            match keyword {
                "TYPE" => self.tokens.expect("compute")?,
                "ENTRY_POINT" => pipeline.entry = self.tokens.word("an entry point")?.into(),
                "SPECIALIZE" => {
                    let id = SpecId(self.tokens.u32("a constant's id")?);
                    self.tokens.expect("AS")?;
                    let name = self.tokens.word("a scalar type")?;
                    let element =
                        types::scalar(name).ok_or_else(|| unexpected(name, "a scalar type"))?;
                    let bits = number::bits(self.tokens.word("a value")?, element, Hex::Value)?;
                    pipeline.specialization.insert(id, SpecValue { element, bits });
                }
                _ => return Err(unexpected(keyword, "TYPE, ENTRY_POINT or SPECIALIZE")),
            }
        }
        Ok(source)
    }

    fn optimizations(&mut self) -> Result<Vec<String>> {
        let line = self.tokens.line();
        self.shaders.named(&mut self.tokens)?;
        let mut flags = Vec::new();
        while let Some(word) = self.tokens.next_in("SHADER_OPTIMIZATION", line)? {
            flags.push(match word {
                "-O" | "-Os" => word.into(),
                _ => format!("--{}", word.trim_start_matches('-')),
            });
        }
        Ok(flags)
    }

    fn subgroup(&mut self, control: &mut SubgroupControl) -> Result {
        let line = self.tokens.line();
        self.shaders.named(&mut self.tokens)?;
        while let Some(keyword) = self.tokens.next_in("SUBGROUP", line)? {
            let word = self.tokens.word("a value")?;
            match (keyword, word) {
                ("FULLY_POPULATED", "on" | "off") => control.full = word == "on",
                ("VARYING_SIZE", "on" | "off") => control.varying = word == "on",
                ("FULLY_POPULATED" | "VARYING_SIZE", _) => {
                    return Err(unexpected(word, "on or off"));
                }
                ("REQUIRED_SIZE", "MIN") => control.size = Some(SubgroupSize::Min),
                ("REQUIRED_SIZE", "MAX") => control.size = Some(SubgroupSize::Max),
                ("REQUIRED_SIZE", _) => {
                    let size =
                        number::unsigned(word).filter(|it| it.is_power_of_two() && *it <= 128);
                    let size =
                        size.ok_or_else(|| unexpected(word, "MIN, MAX or a power of two"))?;
                    control.size = Some(SubgroupSize::Exactly(size));
                }
                _ => {
                    return Err(unexpected(
                        keyword,
                        "FULLY_POPULATED, VARYING_SIZE or REQUIRED_SIZE",
                    ));
                }
            }
        }
        Ok(())
    }

    fn bind(&mut self, pipeline: &mut Pipeline) -> Result {
        let kind = self.tokens.word("BUFFER")?;
        if matches!(kind, "SAMPLER" | "SAMPLER_ARRAY") {
            let mut samplers = vec![*self.samplers.named(&mut self.tokens)?];
            while kind == "SAMPLER_ARRAY" && self.tokens.peek() != Some("DESCRIPTOR_SET") {
                samplers.push(*self.samplers.named(&mut self.tokens)?);
            }
            let slot = self.slot()?;
            pipeline.bindings.remove(&slot);
            pipeline.samplers.insert(slot, samplers);
            return Ok(());
        } else if !matches!(kind, "BUFFER" | "BUFFER_ARRAY") {
            return Err(unexpected(kind, "BUFFER, BUFFER_ARRAY or SAMPLER"));
        }
        let mut buffers = vec![*self.buffers.named(&mut self.tokens)?];
        while kind == "BUFFER_ARRAY" && self.tokens.peek() != Some("AS") {
            buffers.push(*self.buffers.named(&mut self.tokens)?);
        }
        self.tokens.expect("AS")?;
        let usage = self.tokens.word("a buffer type")?;
        let descriptor = match usage {
            "storage" | "storage_dynamic" => Descriptor::Storage,
            "uniform" | "uniform_dynamic" => Descriptor::Uniform,
            "push_constant" => {
                pipeline.push_constants = self.draft.launch.buffers[buffers[0]].bytes.clone();
                pipeline.addresses = self.draft.launch.buffers[buffers[0]].addresses.clone();
                self.pushed.push(buffers[0]);
                return Ok(());
            }
            "storage_image" | "storage_texel_buffer" => Descriptor::Image,
            "sampled_image" | "combined_image_sampler" | "uniform_texel_buffer" => {
                Descriptor::Sampled
            }
            "color" | "depth_stencil" => {
                return Err(Error::unsupported(format!("{usage} bindings")));
            }
            _ => {
                return Err(unexpected(
                    usage,
                    "a kind of binding such as storage, storage_image or push_constant",
                ));
            }
        };
        let combines = usage == "combined_image_sampler";
        let sampler = combines
            .then(|| {
                self.tokens
                    .expect("SAMPLER")
                    .and_then(|()| self.samplers.named(&mut self.tokens).copied())
            })
            .transpose()?;
        for &buffer in buffers.iter().filter(|_| descriptor.is_image()) {
            if usage.ends_with("texel_buffer") {
                self.make_texel_buffer(buffer)?;
            } else if self.draft.launch.buffers[buffer].image.is_none() {
                return Err(Error::unsupported(format!("a BUFFER as a {usage}; declare an IMAGE")));
            }
        }
        let (slot, views) = (self.slot()?, self.views(&buffers, usage.ends_with("_dynamic"))?);
        pipeline.samplers.remove(&slot);
        pipeline.samplers.extend(sampler.map(|sampler| (slot, vec![sampler; views.len()])));
        pipeline.bindings.insert(slot, Binding { descriptor, views });
        Ok(())
    }

    fn slot(&mut self) -> Result<Slot> {
        Ok(Slot {
            set: self.tokens.keyed("DESCRIPTOR_SET")?,
            binding: self.tokens.keyed("BINDING")?,
        })
    }

    fn views(&mut self, buffers: &[BufferId], dynamic: bool) -> Result<Vec<View>> {
        let mut views: Vec<_> = buffers.iter().copied().map(View::whole).collect();
        views.iter_mut().for_each(|view| view.dynamic_offset = dynamic.then_some(0));
        while let Some(keyword) = self.tokens.next() {
            if keyword == "BASE_MIP_LEVEL" {
                let level = self.tokens.u32("a level")?;
                views.iter_mut().for_each(|view| view.level = level);
                continue;
            }
            for view in &mut views {
                match keyword {
                    "OFFSET" if dynamic => {
                        view.dynamic_offset = Some(self.tokens.u32("an offset")?)
                    }
                    "DESCRIPTOR_OFFSET" => view.offset = self.tokens.u32("an offset")?,
                    "DESCRIPTOR_RANGE" if self.tokens.eat("-1") => view.range = None,
                    "DESCRIPTOR_RANGE" => view.range = Some(self.tokens.u32("a range")?),
                    _ => return Err(unexpected(keyword, "DESCRIPTOR_OFFSET or DESCRIPTOR_RANGE")),
                }
            }
        }
        for view in &views {
            let buffer = &self.draft.launch.buffers[view.buffer];
            if view.span(buffer.bytes.len()).is_none_or(|span| span.is_empty()) {
                let (name, length) = (&buffer.name, buffer.bytes.len());
                let problem =
                    format!("the binding is empty or reaches past the {length} bytes of `{name}`");
                return Err(Error::invalid(problem));
            }
        }
        Ok(views)
    }
}
